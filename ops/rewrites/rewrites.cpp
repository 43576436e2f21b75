#include "rewrites/rewrites.hpp"

#include "dispatch/builtins.hpp"

namespace opdock::builtins {

// The order matters. Uses are counted truly only once repeats are merged, and an epilogue must not
// take the mask of an attention or the shift of a batch norm.
void rewrite(core::CallGraph& graph) {
  graph.visit(rewrites::drop_identity);
  graph.merge_repeats();
  graph.visit(rewrites::recognise_norm);
  graph.visit(rewrites::recognise_attention);
  graph.visit(rewrites::fold_into_weights);
  graph.visit_backwards(rewrites::fuse_epilogue);
  // Fusing across a reshape leaves others behind.
  graph.visit(rewrites::drop_identity);
  graph.visit(rewrites::multiply_out_square);
}

}  // namespace opdock::builtins
