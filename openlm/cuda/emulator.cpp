// Runs a kernel on a CPU, a warp at a time. Each lane is a fibre that runs alone until the next warp
// primitive, so a race between two primitives shows in one of the two lane orders. Here every
// primitive orders memory; on a GPU only __syncwarp() promises to, so a missing one can go unseen.
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
using std::max;
using std::min;

static struct { unsigned x; } threadIdx, blockIdx, blockDim{128};
static jmp_buf scheduler, lanes[32];  // swapcontext would make a system call at every switch
static unsigned long long posted[2][32];
static unsigned long met[32];  // primitives that each lane has reached
static bool finished[32];

__attribute__((noinline)) static void switch_to(jmp_buf next, jmp_buf from) {
  if (!_setjmp(from)) _longjmp(next, 1);
}

template <class T> static const unsigned long long* meet(T value) {
  unsigned lane = threadIdx.x & 31;
  unsigned long long* all = posted[met[lane]++ & 1];
  std::memcpy(&(all[lane] = 0), &value, sizeof value);
  switch_to(scheduler, lanes[lane]);
  return all;
}
template <class T> static T __shfl_sync(unsigned, T value, int source) {
  std::memcpy(&value, &meet(value)[source & 31], sizeof value);
  return value;
}
template <class T> static T __shfl_xor_sync(unsigned mask, T value, int bits) {
  return __shfl_sync(mask, value, threadIdx.x ^ bits);
}
template <class T> static T __shfl_up_sync(unsigned mask, T value, unsigned by) {
  unsigned lane = threadIdx.x & 31;
  return __shfl_sync(mask, value, lane >= by ? lane - by : lane);
}
static unsigned __ballot_sync(unsigned, bool vote) {
  const unsigned long long* all = meet(vote);
  unsigned mask = 0;
  for (int lane = 0; lane < 32; lane++) mask |= unsigned(all[lane]) << lane;
  return mask;
}
static void __syncwarp() { meet(0); }
template <class T> static T atomicAdd(T* place, T change) { return std::exchange(*place, *place + change); }
static int __popc(unsigned x) { return __builtin_popcount(x); }
static int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
static int __ffs(unsigned x) { return __builtin_ffs(x); }
static int __clz(unsigned x) { return x ? __builtin_clz(x) : 32; }
static int __float_as_int(float x) {
  int bits;
  std::memcpy(&bits, &x, sizeof x);
  return bits;
}
#define __expf expf

#include "kernel.cu"

static void** arguments;
template <class... A, size_t... I> static void call(void (*kernel)(A...), std::index_sequence<I...>) {
  kernel(*static_cast<A*>(arguments[I])...);
}
template <class... A> static void call(void (*kernel)(A...)) { call(kernel, std::index_sequence_for<A...>()); }

static void lane_main(int lane) {
  for (;;) {
    switch_to(scheduler, lanes[lane]);
    call(KERNEL);
    finished[lane] = true;
  }
}

__attribute__((noinline)) static void start_lane(int lane) {
  static char stacks[32][1 << 17];
  static ucontext_t fibre;
  getcontext(&fibre);
  fibre.uc_stack.ss_sp = stacks[lane], fibre.uc_stack.ss_size = sizeof stacks[lane];
  makecontext(&fibre, reinterpret_cast<void (*)()>(lane_main), 1, lane);
  if (!_setjmp(scheduler)) setcontext(&fibre);
}

// Whole blocks run, as on a GPU. Returns 1 if a warp's lanes do not reach the same primitives.
extern "C" int emulate(long warps, int reversed, void** given) {
  arguments = given;
  for (int lane = 0; lane < 32; lane++) start_lane(lane);
  const long per_block = blockDim.x / 32, launched = (warps + per_block - 1) / per_block * per_block;
  for (long turn = 0; turn < launched; turn++) {
    const long warp = reversed ? launched - 1 - turn : turn;
    blockIdx.x = warp / per_block;
    std::fill_n(met, 32, 0), std::fill_n(finished, 32, false);
    for (int done = 0; done < 32;) {
      for (int next = 0; next < 32; next++) {
        const int lane = reversed ? 31 - next : next;
        threadIdx.x = warp % per_block * 32 + lane;
        switch_to(lanes[lane], scheduler);
      }
      done = std::count(finished, finished + 32, true);
      if (done % 32) return 1;
    }
  }
  return 0;
}
