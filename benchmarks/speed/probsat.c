/* probSAT for 3-SAT in plain C: the yardstick for the Numba kernel's speed on one core.
 * Breaks are counted on demand, and unsatisfied clauses are an unordered list. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

static inline uint64_t next(uint64_t *state) {
    *state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
    return *state >> 32;
}

/* Literal 2v is v and 2v + 1 is not v. Returns the flips made over all tries. */
int64_t probsat(int variables, int clauses, const int32_t *literals, const int64_t *starts,
                const int32_t *occurrences, int tries, int64_t limit, uint64_t seed) {
    uint8_t *value = malloc(variables), *true_count = malloc(clauses);
    int *unsatisfied = malloc(sizeof(int) * clauses), *place = malloc(sizeof(int) * clauses);
    float *weight = malloc(sizeof(float) * (clauses + 1));
    for (int breaks = 0; breaks <= clauses; breaks++) weight[breaks] = powf(0.9f + breaks, -2.06f);
    int64_t total = 0;
    while (tries--) {
        int open = 0;
        for (int v = 0; v < variables; v++) value[v] = next(&seed) >> 31;
        for (int c = 0; c < clauses; c++) {
            true_count[c] = 0;
            for (int i = 3 * c; i < 3 * c + 3; i++)
                true_count[c] += value[literals[i] >> 1] != (literals[i] & 1);
            if (!true_count[c]) unsatisfied[place[c] = open++] = c;
        }
        for (int64_t flips = 0; open && flips < limit; flips++, total++) {
            const int32_t *clause = literals + 3 * unsatisfied[next(&seed) * open >> 32];
            float bounds[3], sum = 0;
            for (int i = 0; i < 3; i++) {
                int breaks = 0, opposite = clause[i] ^ 1;
                for (int64_t at = starts[opposite]; at < starts[opposite + 1]; at++)
                    breaks += true_count[occurrences[at]] == 1;
                bounds[i] = sum += weight[breaks];
            }
            float draw = next(&seed) * 0x1p-32f * sum;
            int literal = clause[(draw > bounds[0]) + (draw > bounds[1])];
            value[literal >> 1] ^= 1;
            for (int64_t at = starts[literal]; at < starts[literal + 1]; at++) {
                int c = occurrences[at];
                if (true_count[c]++ == 0) {
                    int last = unsatisfied[--open];
                    unsatisfied[place[last] = place[c]] = last;
                }
            }
            for (int64_t at = starts[literal ^ 1]; at < starts[(literal ^ 1) + 1]; at++) {
                int c = occurrences[at];
                if (--true_count[c] == 0) unsatisfied[place[c] = open++] = c;
            }
        }
    }
    free(value), free(true_count), free(unsatisfied), free(place), free(weight);
    return total;
}
