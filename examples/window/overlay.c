#include "overlay.h"

enum { SAMPLES = 200, HEIGHT = 44, MARGIN = 8, DOT = 2, CAPTION = 5 * DOT + 8 };

typedef struct Graph {
    const char *unit;
    SDL_Color color;
    float samples[SAMPLES]; /* the newest last */
} Graph;

static Graph graphs[2] = {{"ms", {120, 230, 140, 255}, {0}}, {"MB", {255, 190, 90, 255}, {0}}};

void overlay_add(float milliseconds, float megabytes)
{
    const float values[2] = {milliseconds, megabytes};
    for (int i = 0; i < 2; i++) {
        SDL_memmove(graphs[i].samples, graphs[i].samples + 1, (SAMPLES - 1) * sizeof(float));
        graphs[i].samples[SAMPLES - 1] = values[i];
    }
}

/* A glyph is five rows of three dots: an octal digit for each row, from the top. */
static void draw_text(SDL_Renderer *renderer, int x, int y, const char *text)
{
    static const char letters[] = "0123456789.msMBax";
    static const int glyphs[] = {075557, 026227, 071747, 071317, 055711, 074717,
                                 074757, 071122, 075757, 075717, 000002, 007755,
                                 003636, 057755, 065656, 003553, 005225};
    for (; *text; text++, x += 4 * DOT) {
        const char *letter = SDL_strchr(letters, *text);
        for (int dot = 0; letter && dot < 15; dot++) {
            SDL_Rect rect = {x + dot % 3 * DOT, y + dot / 3 * DOT, DOT, DOT};
            if (glyphs[letter - letters] >> (14 - dot) & 1) SDL_RenderFillRect(renderer, &rect);
        }
    }
}

static void draw_graph(SDL_Renderer *renderer, const Graph *graph, int top)
{
    SDL_Rect panel = {MARGIN, top, SAMPLES, CAPTION + HEIGHT};
    char caption[48];
    float most = 0.001F;
    for (int i = 0; i < SAMPLES; i++) most = SDL_max(most, graph->samples[i]);

    SDL_SetRenderDrawColor(renderer, 16, 20, 28, 255);
    SDL_RenderFillRect(renderer, &panel);
    SDL_SetRenderDrawColor(renderer, graph->color.r, graph->color.g, graph->color.b, 255);
    for (int i = 0; i < SAMPLES; i++) {
        int height = (int)(graph->samples[i] / most * HEIGHT);
        SDL_Rect bar = {MARGIN + i, top + panel.h - height, 1, height};
        if (height > 0) SDL_RenderFillRect(renderer, &bar);
    }
    SDL_snprintf(caption, sizeof caption, "%.2f %s   max %.2f", graph->samples[SAMPLES - 1],
                 graph->unit, most);
    draw_text(renderer, MARGIN + 4, top + 4, caption);
}

void overlay_draw(SDL_Renderer *renderer)
{
    for (int i = 0; i < 2; i++)
        draw_graph(renderer, &graphs[i], MARGIN + i * (CAPTION + HEIGHT + MARGIN));
}
