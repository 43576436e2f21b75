/* Calls a vendor's operator from C99, with no argument at its default. */
#include <acme/generated/operators.h>

od_status* echo_from_c(od_tensor* x, od_tensor* mask, od_tensor** text, od_tensor** results) {
  const int64_t ints[] = {1, 2};
  const double floats[] = {2.5};
  return acme_echo(x, &x, 1, mask, 0, 5, 0.25, OD_F64, "word", ints, 2, floats, 1, 0, ints, 1,
                   ACME_ECHO_STD_LOW, x, ints, 1, floats, 1, "now", ACME_ECHO_OP_OFF, text,
                   results);
}
