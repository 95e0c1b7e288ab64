// The functions in which tracing.py writes a feature.
__device__ __forceinline__ i64 add(u64 a, u64 b) { return a + b; }
__device__ __forceinline__ i64 subtract(u64 a, u64 b) { return a - b; }
__device__ __forceinline__ i64 multiply(u64 a, u64 b) { return a * b; }
__device__ __forceinline__ i64 minimum(i64 a, i64 b) { return a < b ? a : b; }
__device__ __forceinline__ i64 maximum(i64 a, i64 b) { return a > b ? a : b; }
__device__ __forceinline__ i64 floor_divide(i64 a, i64 b) { return b ? a / b - (a % b != 0 && (a < 0) != (b < 0)) : 0; }
__device__ __forceinline__ i64 bit_length(i64 x) {
  const u64 size = x < 0 ? -u64(x) : u64(x);
  return size >> 32 ? 64 - __clz(unsigned(size >> 32)) : 32 - __clz(unsigned(size));
}
__device__ __forceinline__ i64 log2_eighths(i64 x) {
  const u64 size = x < 0 ? -u64(x) : x ? u64(x) : 1;
  const i64 octaves = bit_length(size) - 1;
  return 8 * octaves + (size << (63 - octaves) >> 60 & 7);
}
