#include "matrix/passes.hpp"

#include <algorithm>

namespace opdock::cpu {
namespace {

/// Their part of a panel comes from the second level cache in good time. Half as many would fit the
/// first with AVX2, but take twice as many trips over the results.
constexpr int64_t pass_terms = 512;
// The length of a run and the number of runs may each be a quarter over.
static_assert(pass_terms * 25 / 16 <= most_pass_terms);

/// The size of the even shares of `count` that come nearest to `wanted`, and at most a quarter
/// over.
int64_t even_share(int64_t count, int64_t wanted) {
  return ceil_div(count, ceil_div(count, wanted + wanted / 4));
}

}  // namespace

Passes::Passes(const Axes& depth, int64_t first_term, bool takes_runs) {
  using Layout = ProductLayout;
  LoopNest starts(depth);
  if (starts.size() == 0) {
    passes.push_back({0, 0, 1, 0});
    return;
  }
  const Axis inner = starts.take_innermost();
  const int64_t start_count = starts.size();
  const int64_t a_stride = inner.strides[Layout::a];
  const int64_t term_stride = inner.strides[Layout::b];
  // Shorter runs cost more to start than their terms do one by one.
  const bool is_dense =
      a_stride == sizeof(float) && term_stride == 1 && takes_runs && inner.extent >= shortest_run;
  const int64_t length = is_dense ? even_share(inner.extent, pass_terms) : 1;
  const int64_t run_count = start_count * ceil_div(inner.extent, length);
  const auto most_runs =
      static_cast<size_t>(even_share(run_count, std::max<int64_t>(1, pass_terms / length)));
  runs.reserve(run_count);
  passes.reserve(run_count / most_runs + 1);
  for (int64_t start = 0; start < start_count; ++start) {
    const Offsets at = starts.at(start);
    for (int64_t place = 0; place < inner.extent; place += length) {
      const int64_t run_length = std::min(length, inner.extent - place);
      const int64_t term = first_term + at[Layout::b] + place * term_stride;
      if (passes.empty() || passes.back().run_length != run_length ||
          runs.size() - passes.back().first_run == most_runs) {
        passes.push_back({runs.size(), 0, run_length, term});
      }
      runs.push_back({at[Layout::a] + place * a_stride, term - passes.back().first_term});
      passes.back().end_run = runs.size();
    }
  }
}

}  // namespace opdock::cpu
