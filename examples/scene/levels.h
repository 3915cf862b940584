/* What stands where in each level. */
#ifndef LEVELS_H
#define LEVELS_H

#include "game.h"

typedef struct Level {
    Camera camera;
    NodeId ground, gun; /* a level may have neither */
    AssetId bullet;
} Level;

/* Replaces the scene's level with this one, and starts its loads. Both say why, if they fail. */
bool level_start(Level *level, LevelName name);

/* Once the loads have ended, places the models whose place depends on their size. */
bool level_arrange(Level *level);

/* Forgets a level that was started and never arranged. */
void level_drop_plan(void);

#endif
