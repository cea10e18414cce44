/*
 * The GPUs stand in a row. The host's tree grows above them, and their own
 * links hang below as arcs, so no line ever passes behind a box.
 */
#include "tools/info/svg.h"
#include "tools/info/names.h"

#include <ucs/sys/string.h>
#include <stdio.h>

/* In pixels */
#define BRAID_SVG_MARGIN    30
#define BRAID_SVG_MIN_WIDTH 760
#define BRAID_SVG_BOX_WIDTH 76
#define BRAID_SVG_BOX_HALF  17 /* of its height */
#define BRAID_SVG_COLUMN    110
#define BRAID_SVG_ROW       84
#define BRAID_SVG_LINE      20 /* of text */
#define BRAID_SVG_NOTE_MAX  96 /* characters in a line */

typedef struct {
    double x;
    double y;
} braid_svg_point_t;

typedef struct {
    const braid_topo_t *topo;
    braid_svg_point_t at[BRAID_TOPO_MAX_VERTICES];
    unsigned columns;
    double width;
    double y; /* below all that is placed so far */
} braid_svg_t;

static const char *braid_svg_fills[] = {
        [BRAID_VERTEX_GPU]    = "#dcefd8",
        [BRAID_VERTEX_FABRIC] = "#e6ddf2",
        [BRAID_VERTEX_BRIDGE] = "#f0f0f0",
        [BRAID_VERTEX_CPU]    = "#dbe7f5",
};

static const char *braid_svg_colors[BRAID_PLAN_MAX_RAILS] = {
        "#d62728", "#1f77b4", "#2ca02c", "#ff7f0e", "#9467bd", "#17a2b8",
        "#e377c2", "#8c564b", "#9a9b12", "#000080", "#006d5b", "#b8860b",
};

static UCS_F_PRINTF(4, 5) void braid_svg_text(double x, double y,
                                              const char *style,
                                              const char *format, ...)
{
    char text[BRAID_TOPO_WHY_MAX];
    va_list args;

    va_start(args, format);
    ucs_vsnprintf_safe(text, sizeof(text), format, args);
    va_end(args);
    printf("<text x=\"%.0f\" y=\"%.0f\" %s>", x, y, style);
    for (const char *next = braid_report_clean(text); *next != '\0'; next++) {
        printf(strchr("<>&", *next) ? "&#%d;" : "%c", *next);
    }

    printf("</text>\n");
}

/* Links of the host's tree are made from below, so the even ones lead up. */
static int braid_svg_leads_up(const braid_topo_t *topo, unsigned link,
                              unsigned parent)
{
    return (topo->links[link].to == parent) && (link % 2 == 0) &&
           (topo->vertices[topo->links[link].from].kind != BRAID_VERTEX_CPU) &&
           !braid_topo_is_peer_link(topo, &topo->links[link]);
}

/* Places a vertex above its children, in columns and rows above the GPUs. */
static void braid_svg_place_tree(braid_svg_t *svg, unsigned vertex)
{
    unsigned first = svg->columns;
    double row     = svg->topo->vertices[vertex].kind != BRAID_VERTEX_GPU;

    for (unsigned i = 0; i < svg->topo->num_links; i++) {
        if (braid_svg_leads_up(svg->topo, i, vertex)) {
            braid_svg_place_tree(svg, svg->topo->links[i].from);
            row = fmax(row, svg->at[svg->topo->links[i].from].y + 1);
        }
    }

    svg->columns += svg->columns == first;
    svg->at[vertex] = (braid_svg_point_t){(first + svg->columns) / 2.0, row};
}

/* How far an arc hangs from the boxes that it joins */
static double braid_svg_sag(double span)
{
    return 22 + 0.24 * fabs(span);
}

static void braid_svg_place(braid_svg_t *svg)
{
    const braid_topo_t *topo = svg->topo;
    double rows = 0, rise = 0, sag = 0, column, gpu_y;
    const braid_topo_link_t *link;

    for (unsigned i = 0; i < topo->num_vertices; i++) {
        if (topo->vertices[i].kind == BRAID_VERTEX_CPU) {
            braid_svg_place_tree(svg, i);
            rows = fmax(rows, svg->at[i].y);
        }
    }

    svg->width = fmax(BRAID_SVG_MIN_WIDTH,
                      svg->columns * BRAID_SVG_COLUMN + 2 * BRAID_SVG_MARGIN);
    column     = (svg->width - 2 * BRAID_SVG_MARGIN) / svg->columns;
    ucs_carray_for_each(link, topo->links, topo->num_links) {
        braid_vertex_kind_t kind = topo->vertices[link->from].kind;
        double depth             = braid_svg_sag(
                column * (svg->at[link->from].x - svg->at[link->to].x));

        if (kind == BRAID_VERTEX_FABRIC) {
            sag = fmax(sag, 2 * BRAID_SVG_ROW);
        } else if (kind == topo->vertices[link->to].kind) {
            sag  = fmax(sag, (kind == BRAID_VERTEX_GPU) ? depth : 0);
            rise = fmax(rise, (kind == BRAID_VERTEX_CPU) ? depth / 3 : 0);
        }
    }

    gpu_y = 4 * BRAID_SVG_LINE + rise + BRAID_SVG_BOX_HALF +
            rows * BRAID_SVG_ROW;
    svg->y = gpu_y + BRAID_SVG_BOX_HALF + sag + BRAID_SVG_LINE;
    for (unsigned i = 0; i < topo->num_vertices; i++) {
        braid_svg_point_t *at = &svg->at[i];

        if (topo->vertices[i].kind == BRAID_VERTEX_FABRIC) {
            *at = (braid_svg_point_t){svg->width / 2,
                                      gpu_y + 2 * BRAID_SVG_ROW};
        } else {
            at->x = BRAID_SVG_MARGIN + column * at->x;
            at->y = gpu_y - BRAID_SVG_ROW * ((topo->vertices[i].kind ==
                                              BRAID_VERTEX_CPU) ?
                                                     rows :
                                                     at->y);
        }
    }
}

/* Draws a link, shifted aside by offset, and returns the place for its label.
 */
static braid_svg_point_t braid_svg_line(const braid_svg_t *svg, unsigned index,
                                        double offset, const char *color,
                                        double width)
{
    const braid_topo_link_t *link = &svg->topo->links[index & ~1u];
    braid_svg_point_t a = svg->at[link->from], b = svg->at[link->to], bend;
    double side, along                           = 0.5;

    if (a.y == b.y) {
        side = (svg->topo->vertices[link->from].kind == BRAID_VERTEX_GPU) ?
                       1 :
                       -1.0 / 3;
        a.y  = b.y += copysign(BRAID_SVG_BOX_HALF, side);
        bend = (braid_svg_point_t){(a.x + b.x) / 2,
                                   a.y + 2 * (side * braid_svg_sag(a.x - b.x) +
                                              offset)};
    } else {
        /* Lines that fan in are labelled where they are still apart. */
        side  = copysign(BRAID_SVG_BOX_HALF, b.y - a.y);
        a     = (braid_svg_point_t){a.x + offset, a.y + side};
        b     = (braid_svg_point_t){b.x + offset, b.y - side};
        bend  = (braid_svg_point_t){a.x, (a.y + b.y) / 2};
        along = 0.3;
    }

    printf("<path d=\"M%.0f %.0fQ%.0f %.0f %.0f %.0f\" fill=\"none\" "
           "stroke=\"%s\" "
           "stroke-width=\"%.1f\"%s/>\n",
           a.x, a.y, bend.x, bend.y, b.x, b.y, color, width,
           (link->wire.rated_origin == BRAID_ORIGIN_ASSUMED) ?
                   " stroke-dasharray=\"9 3\"" :
                   "");
    return (braid_svg_point_t){
            (1 - along) * ((1 - along) * a.x + 2 * along * bend.x) +
                    along * along * b.x,
            (1 - along) * ((1 - along) * a.y + 2 * along * bend.y) +
                    along * along * b.y};
}

static void braid_svg_rails(braid_svg_t *svg, const braid_info_pair_t *pair)
{
    uint8_t users[BRAID_TOPO_MAX_LINKS] = {0};
    const char **color                  = braid_svg_colors;
    const braid_topo_route_t *route;

    for (unsigned i = 0; i < pair->plan.num_candidates; i++) {
        const braid_plan_candidate_t *candidate = &pair->plan.candidates[i];

        if (pair->shares[i] <= 0) {
            continue;
        }

        ucs_carray_for_each(route, candidate->routes, candidate->num_hops) {
            for (unsigned j = 0; j < route->num_links; j++) {
                braid_svg_line(svg, route->links[j],
                               6 * users[route->links[j] & ~1u]++, *color, 4);
            }
        }

        svg->y += BRAID_SVG_LINE;
        printf("<path d=\"M%d %.0fh30\" stroke=\"%s\" stroke-width=\"4\"/>\n",
               BRAID_SVG_MARGIN, svg->y - 4, *color++);
        braid_svg_text(BRAID_SVG_MARGIN + 40, svg->y, "",
                       "%s%s%s: %.0f%% at %.1f GB/s",
                       braid_rail_names[candidate->path.kind],
                       (candidate->num_hops > 1) ? " through " : "",
                       braid_info_ring_name(svg->topo, &candidate->path).text,
                       100 * pair->shares[i],
                       candidate->path.bytes_per_s / BRAID_GB);
    }
}

static void braid_svg_box(const braid_svg_t *svg, unsigned vertex, int is_end)
{
    braid_svg_point_t at = svg->at[vertex];

    printf("<rect x=\"%.0f\" y=\"%.0f\" width=\"%d\" height=\"%d\" rx=\"6\" "
           "fill=\"%s\" "
           "stroke=\"#333\" stroke-width=\"%d\"/>\n",
           at.x - BRAID_SVG_BOX_WIDTH / 2.0, at.y - BRAID_SVG_BOX_HALF,
           BRAID_SVG_BOX_WIDTH, 2 * BRAID_SVG_BOX_HALF,
           braid_svg_fills[svg->topo->vertices[vertex].kind], is_end ? 3 : 1);
    braid_svg_text(at.x, at.y + 5, "text-anchor=\"middle\"", "%s",
                   braid_info_vertex_name(svg->topo, vertex).text);
}

static void braid_svg_note(braid_svg_t *svg, const char *text)
{
    while (*text != '\0') {
        int length = (strlen(text) > BRAID_SVG_NOTE_MAX) ?
                             (const char *)memrchr(text, ' ',
                                                   BRAID_SVG_NOTE_MAX) -
                                     text + 1 :
                             (int)strlen(text);

        svg->y += BRAID_SVG_LINE;
        braid_svg_text(BRAID_SVG_MARGIN, svg->y, "fill=\"#555\"", "%.*s",
                       length, text);
        text += length;
    }
}

void braid_info_draw(const braid_topo_t *topo, const char *title,
                     const braid_info_pair_t *pair)
{
    braid_svg_point_t labels[BRAID_TOPO_MAX_LINKS / 2] = {0};
    braid_svg_t svg                                    = {.topo = topo};
    unsigned lines = (topo->note != NULL) ? 4 : 2;

    for (unsigned i = 0; (pair != NULL) && (i < pair->plan.num_candidates);
         i++) {
        lines += pair->shares[i] > 0;
    }

    braid_svg_place(&svg);
    printf("<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%.0f\" "
           "height=\"%.0f\" "
           "font-family=\"sans-serif\" font-size=\"13\">\n"
           "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
           svg.width, svg.y + lines * BRAID_SVG_LINE);
    braid_svg_text(BRAID_SVG_MARGIN, 1.5 * BRAID_SVG_LINE,
                   "font-size=\"16\" font-weight=\"bold\"", "%s: %u x %s",
                   title, topo->num_gpus,
                   (topo->num_gpus > 0) ?
                           topo->vertices[topo->gpus[0].vertex].model :
                           "GPU");
    for (unsigned i = 0; i < topo->num_links; i += 2) {
        labels[i / 2] = braid_svg_line(&svg, i, 0, "#b5b5b5", 1.5);
    }

    if (pair != NULL) {
        braid_svg_text(BRAID_SVG_MARGIN, 2.6 * BRAID_SVG_LINE, "",
                       "gpu%u to gpu%u: %.1f GB/s expected, %.2f times stock, "
                       "from %s speeds",
                       pair->source, pair->target, pair->bytes_per_s / BRAID_GB,
                       pair->bytes_per_s / pair->stock_bytes_per_s,
                       braid_origin_names[pair->origin]);
        braid_svg_rails(&svg, pair);
    }

    for (unsigned i = 0; i < topo->num_links; i += 2) {
        printf("<rect x=\"%.0f\" y=\"%.0f\" width=\"26\" height=\"14\" "
               "rx=\"4\" fill=\"white\"/>\n",
               labels[i / 2].x - 13, labels[i / 2].y - 7);
        braid_svg_text(labels[i / 2].x, labels[i / 2].y + 4,
                       "text-anchor=\"middle\" font-size=\"11\"", "%.0f",
                       topo->links[i].wire.rated_bytes_per_s / BRAID_GB);
    }

    for (unsigned i = 0; i < topo->num_vertices; i++) {
        braid_svg_box(&svg, i,
                      (pair != NULL) &&
                              ((topo->gpus[pair->source].vertex == i) ||
                               (topo->gpus[pair->target].vertex == i)));
    }

    braid_svg_note(&svg, "Links show their rated GB/s each way: reported if "
                         "solid, assumed if dashed.");
    braid_svg_note(&svg, (topo->note != NULL) ? topo->note : "");
    printf("</svg>\n");
}
