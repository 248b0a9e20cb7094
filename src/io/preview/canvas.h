/* A grey picture to draw on. */
#pragma once

#include "core/status.h"

typedef struct tl_canvas {
    uint8_t *pixels; /* row after row, from the top */
    int width, height;
} tl_canvas;

enum { TL_LETTER_WIDTH = 12, TL_LETTER_HEIGHT = 14 };

/* Drawing is clipped to the canvas. */
void tl_fill_rectangle(tl_canvas *canvas, int left, int top, int width, int height, uint8_t grey);

/* The font has small letters, and what numbers need. > and ^ are arrows, and * is a times sign. */
void tl_draw_text(tl_canvas *canvas, int left, int top, const char *text, uint8_t grey);

tl_status tl_save_canvas(const char *path, bool overwrite, const tl_canvas *canvas, tl_error *error);

static inline int tl_text_width(const char *text) { return (int)strlen(text) * TL_LETTER_WIDTH; }
