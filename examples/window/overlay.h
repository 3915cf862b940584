/* Two graphs in the window's corner: the time of each recent frame, and the memory in use. */
#ifndef OVERLAY_H
#define OVERLAY_H

#include <SDL.h>

void overlay_add(float milliseconds, float megabytes);
void overlay_draw(SDL_Renderer *renderer);

#endif
