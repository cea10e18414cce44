/*
 * Rails overlap on links, and a rail cannot be split where it meets another, so
 * this is a packing of paths and no plain maximum flow. It is a small linear
 * program: a column for each rail, a row for each limit, solved by simplex.
 */
#include "plan/maxflow.h"

#include <ucs/sys/math.h>

#define BRAID_MAXFLOW_MAX_COLUMNS 32
#define BRAID_MAXFLOW_MAX_ROWS    160
#define BRAID_MAXFLOW_EPSILON     1e-9

/* Worth of a byte: of equal flows, the one that occupies fewer links wins. */
#define BRAID_MAXFLOW_LINK_COST    1e-4
#define BRAID_MAXFLOW_DIRECT_WORTH 100

/* Row 0 is the objective, and column 0 the limit of each row in GB/s. */
typedef struct {
    unsigned num_rows;
    unsigned num_columns;
    double cells[BRAID_MAXFLOW_MAX_ROWS][BRAID_MAXFLOW_MAX_COLUMNS];
    /* The candidate that a row or column stands for; -1 for spare capacity */
    int row_owner[BRAID_MAXFLOW_MAX_ROWS];
    int column_owner[BRAID_MAXFLOW_MAX_COLUMNS];
    uint8_t link_row[BRAID_TOPO_MAX_LINKS];
} braid_maxflow_table_t;

static unsigned braid_maxflow_add_row(braid_maxflow_table_t *table,
                                      double bytes_per_s)
{
    table->cells[table->num_rows][0]  = bytes_per_s / BRAID_GB;
    table->row_owner[table->num_rows] = -1;
    return table->num_rows++;
}

static void braid_maxflow_add_column(braid_maxflow_table_t *table,
                                     const braid_topo_t *topo,
                                     const braid_plan_candidate_t *candidate,
                                     unsigned index, double worth)
{
    unsigned column = table->num_columns++;
    const braid_topo_route_t *route;
    const unsigned *link;

    table->column_owner[column]                                 = index;
    table->cells[braid_maxflow_add_row(
            table, braid_plan_alone(&candidate->path))][column] = 1;
    ucs_carray_for_each(route, candidate->routes, candidate->num_hops) {
        ucs_carray_for_each(link, route->links, route->num_links) {
            if (table->link_row[*link] == 0) {
                table->link_row[*link] = braid_maxflow_add_row(
                        table, braid_topo_peak(&topo->links[*link].wire.speed));
            }

            table->cells[table->link_row[*link]][column]++;
            worth -= BRAID_MAXFLOW_LINK_COST;
        }
    }

    table->cells[0][column] = -worth;
}

/* Exchanges the variable of a column with that of a row. */
static void braid_maxflow_pivot(braid_maxflow_table_t *table, unsigned row,
                                unsigned column)
{
    double *pivot_row = table->cells[row];
    double factor     = pivot_row[column];

    pivot_row[column] = 1;
    for (unsigned j = 0; j < table->num_columns; j++) {
        pivot_row[j] /= factor;
    }

    for (unsigned i = 0; i < table->num_rows; i++) {
        if (i != row) {
            factor                  = table->cells[i][column];
            table->cells[i][column] = 0;
            for (unsigned j = 0; j < table->num_columns; j++) {
                table->cells[i][j] -= factor * pivot_row[j];
            }
        }
    }

    ucs_swap(&table->row_owner[row], &table->column_owner[column]);
}

/* Grows the most valuable variable to its limit. Returns 0 at the optimum. */
static int braid_maxflow_improve(braid_maxflow_table_t *table)
{
    double gain = BRAID_MAXFLOW_EPSILON, room = INFINITY;
    unsigned row = 0, column = 0;

    for (unsigned j = 1; j < table->num_columns; j++) {
        if (-table->cells[0][j] > gain) {
            gain   = -table->cells[0][j];
            column = j;
        }
    }

    for (unsigned i = 1; (column > 0) && (i < table->num_rows); i++) {
        const double *cells = table->cells[i];

        if ((cells[column] > BRAID_MAXFLOW_EPSILON) &&
            (cells[0] / cells[column] < room)) {
            room = cells[0] / cells[column];
            row  = i;
        }
    }

    if (row > 0) {
        braid_maxflow_pivot(table, row, column);
    }

    return row > 0;
}

double braid_plan_maxflow(const braid_topo_t *topo,
                          braid_plan_candidate_t *candidates, unsigned count,
                          int direct_first)
{
    braid_maxflow_table_t table = {.num_rows = 1, .num_columns = 1};
    double total                = 0;

    for (unsigned i = 0; i < count; i++) {
        int first = direct_first &&
                    (candidates[i].path.kind == BRAID_RAIL_DIRECT);

        candidates[i].path.bytes_per_s = 0;
        if ((candidates[i].verdict == BRAID_PLAN_CHOSEN) &&
            (table.num_columns < BRAID_MAXFLOW_MAX_COLUMNS) &&
            (table.num_rows + 2 * BRAID_TOPO_ROUTE_MAX <
             BRAID_MAXFLOW_MAX_ROWS)) {
            braid_maxflow_add_column(&table, topo, &candidates[i], i,
                                     first ? BRAID_MAXFLOW_DIRECT_WORTH : 1);
        }
    }

    /* The flow is feasible after every step, so a bound on them is safe. */
    for (unsigned step = 0; step < 4 * BRAID_MAXFLOW_MAX_ROWS; step++) {
        if (!braid_maxflow_improve(&table)) {
            break;
        }
    }

    for (unsigned i = 1; i < table.num_rows; i++) {
        if ((table.row_owner[i] >= 0) &&
            (table.cells[i][0] > BRAID_MAXFLOW_EPSILON)) {
            candidates[table.row_owner[i]].path.bytes_per_s =
                    table.cells[i][0] * BRAID_GB;
            total += table.cells[i][0] * BRAID_GB;
        }
    }

    return total;
}
