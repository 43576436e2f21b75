/* MinGW's own sine and cosine are those of the x87, which are wrong for large angles. The linker
 * sends their callers here, and on to the system's C library. */
#define FORWARD(type, name)          \
  extern type (*__imp_##name)(type); \
  type __wrap_##name(type x) { return __imp_##name(x); }

FORWARD(double, sin)
FORWARD(double, cos)
FORWARD(float, sinf)
FORWARD(float, cosf)
