/* The game: its levels, and the order of a frame. main.c plays it by a script, and ../window and
   ../web by hand. */
#ifndef GAME_H
#define GAME_H

#include "engine.h"

#define BUILT_IN_ASSETS "scene/assets" /* from the examples folder */

typedef enum LevelName {
    LEVEL_DESERT,
    LEVEL_VILLAGE,
    LEVEL_GALLERY /* every model that the assets hold, side by side on a grid */
} LevelName;

/* Each says why, if it fails. Call game_shutdown either way; it is false if anything leaked. */
bool game_init(AssetCacheDesc assets, int width, int height);
bool game_enter(LevelName name);
bool game_shutdown(void);

/* game_enter waits for the level's assets. To draw while they load, call these two instead: the
   second once the loads have ended. */
bool game_start(LevelName name);
bool game_arrange(void);

/* Prints used and capacity for every container. */
void game_report(void);

Camera game_camera(void);
void game_look(Camera camera);
void game_click(float x, float y); /* from 0 to 1 across and down the picture */
void game_frame(float seconds);

#endif
