/* What stands where in each level. */
#ifndef LEVELS_H
#define LEVELS_H

#include "game.h"

typedef struct Level {
    Camera camera;
    NodeId ground, gun; /* a level may have neither */
    AssetId bullet;
} Level;

/* Replaces the scene's level with this one, and waits for its assets. Says why, if it fails. */
bool level_build(Level *level, LevelName name);

#endif
