// What every kernel starts with.
typedef long long i64;
typedef unsigned long long u64;
typedef unsigned char u8;
#define ALL 0xFFFFFFFFu

__device__ __forceinline__ int lane_number() { return threadIdx.x & 31; }
__device__ __forceinline__ i64 warp_number() { return (i64(blockIdx.x) * blockDim.x + threadIdx.x) >> 5; }

// Noise.word_at
__device__ __forceinline__ u64 random_word(i64 key, i64 counter) {
  u64 x = u64(key) + u64(counter + 1) * 0x9E3779B97F4A7C15ull;
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ull;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EBull;
  return x ^ (x >> 31);
}

// Noise.uniform_at
__device__ __forceinline__ float random_uniform(i64 key, i64 counter) {
  return unsigned(random_word(key, counter) >> 40) * 0x1p-24f;
}
