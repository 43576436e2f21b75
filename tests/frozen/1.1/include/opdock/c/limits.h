/* Bounds on a thread's work, for applications that run what they do not trust.
 *
 * Both hold for the calling thread's calls, for the making of tensors and plans, and for the runs
 * of plans and models. They are checked between kernels: none is stopped once it has begun, and
 * what is queued on a stream still runs. */
#ifndef OPDOCK_C_LIMITS_H
#define OPDOCK_C_LIMITS_H

#include <opdock/c/status.h>

/* Counted. While one is current on a thread, and once it is requested or its time is up, that
 * thread's work fails with OD_CANCELLED. It cannot be reset. Threads may share one. */
typedef struct od_cancellation od_cancellation;

/* The time counts from now; 0 means that there is no end to it. */
OD_API od_status* od_cancellation_create(uint64_t timeout_ms, od_cancellation** cancellation);
OD_API void od_cancellation_release(od_cancellation* cancellation);
/* A signal handler may call this too. */
OD_API void od_cancellation_request(od_cancellation* cancellation);
/* NULL leaves the thread without one. Unless `previous` is NULL, it gets the one that was current,
 * or NULL, which is the caller's to release. */
OD_API od_status* od_cancellation_set_current(od_cancellation* cancellation,
                                              od_cancellation** previous);

/* Since ABI 1.1. Asked wherever a cancellation is checked, on the thread that set it, and never
 * under a lock of opdock's. Unless it gives 0, the work fails with OD_CANCELLED; it must then give
 * the same answer until that call has returned. It must not make calls, plans or runs on its own
 * thread. */
typedef int32_t od_interrupt_check(void* context);
/* Since ABI 1.1. Sets the calling thread's check; NULL removes it. This is for an interpreter,
 * which learns of a signal only by asking. The thread's cancellation stays in force. Unless they
 * are NULL, `previous` and `previous_context` get the check that is replaced, or NULL. A library
 * should ask that one from its own, and set it again before it returns. */
OD_API od_status* od_set_interrupt_check(od_interrupt_check* check, void* context,
                                         od_interrupt_check** previous, void** previous_context);

/* The allowance that a thread starts with. It is never used up. */
#define OD_NO_LIMIT UINT64_MAX

/* Sets the thread's allowance. Work is charged the bytes that it allocates, reads and writes, with
 * a broadcast element counted each time, and a little for each call. What would overdraw the
 * allowance fails with OD_OVER_LIMIT before it starts, and so does a view that shows more than is
 * left. Unless `left` is NULL, it gets what remained of the allowance before. */
OD_API od_status* od_set_allowance(uint64_t bytes, uint64_t* left);

#endif
