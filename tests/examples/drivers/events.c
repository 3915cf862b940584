/* Takes the place of SDL_PollEvent, so that a test can play the window frame by frame. Each line of
   standard input is one event: "down KEY", "up KEY", "click X Y" or "wheel N". An empty line ends
   the frame, and the end of input quits. */
#include <SDL.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int scripted_event(SDL_Event *event);

int scripted_event(SDL_Event *event)
{
    char line[64], *value;
    if (feof(stdin)) return 0;
    *event = (SDL_Event){.type = SDL_QUIT};
    if (!fgets(line, sizeof line, stdin)) return 1;
    line[strcspn(line, "\n")] = 0;
    value = strchr(line, ' ');
    if (!value++) return 0;

    if (line[0] == 'c') {
        event->button = (SDL_MouseButtonEvent){.type = SDL_MOUSEBUTTONDOWN};
        event->button.button = SDL_BUTTON_LEFT;
        event->button.x = (int)strtol(value, &value, 10);
        event->button.y = (int)strtol(value, NULL, 10);
    } else if (line[0] == 'w') {
        event->wheel = (SDL_MouseWheelEvent){.type = SDL_MOUSEWHEEL};
        event->wheel.y = (int)strtol(value, NULL, 10);
    } else {
        event->key = (SDL_KeyboardEvent){.type = line[0] == 'd' ? SDL_KEYDOWN : SDL_KEYUP};
        event->key.keysym.scancode = SDL_GetScancodeFromName(value);
    }
    return 1;
}
