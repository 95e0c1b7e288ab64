/* Focused Metropolis search for colouring in plain C: a yardstick, as probsat.c is.
 * A move's loss is counted on demand, and the edges in conflict are an unordered list. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>

static inline uint64_t next(uint64_t *state) {
    *state = *state * 6364136223846793005ULL + 1442695040888963407ULL;
    return *state >> 32;
}

/* Vertex v has the neighbours and edges from starts[v] to starts[v + 1]. Returns the steps made. */
int64_t fms(int vertices, int edges, int colors, const int32_t *ends, const int32_t *starts,
            const int32_t *neighbours, const int32_t *edge_numbers, double eta, int64_t limit,
            uint64_t seed) {
    uint8_t *color = malloc(vertices);
    int *conflicts = malloc(sizeof(int) * edges), *place = malloc(sizeof(int) * edges), open = 0;
    uint64_t *acceptance = malloc(sizeof(uint64_t) * vertices);
    for (int loss = 0; loss < vertices; loss++) acceptance[loss] = pow(eta, loss) * 0x1p32;
    for (int v = 0; v < vertices; v++) color[v] = next(&seed) * colors >> 32;
    for (int e = 0; e < edges; e++)
        if (color[ends[2 * e]] == color[ends[2 * e + 1]]) conflicts[place[e] = open++] = e;
    int64_t steps = 0;
    for (; open && steps < limit; steps++) {
        int end = next(&seed) * 2 * open >> 32, v = ends[2 * conflicts[end / 2] + end % 2];
        int old = color[v], new = next(&seed) * (colors - 1) >> 32, loss = 0;
        new += new >= old;
        for (int at = starts[v]; at < starts[v + 1]; at++)
            loss += (color[neighbours[at]] == new) - (color[neighbours[at]] == old);
        if (next(&seed) >= acceptance[loss > 0 ? loss : 0]) continue;
        color[v] = new;
        for (int at = starts[v]; at < starts[v + 1]; at++) {
            int e = edge_numbers[at], theirs = color[neighbours[at]];
            if (theirs == new) conflicts[place[e] = open++] = e;
            if (theirs == old) {
                int last = conflicts[--open];
                conflicts[place[last] = place[e]] = last;
            }
        }
    }
    free(color), free(conflicts), free(place), free(acceptance);
    return steps;
}
