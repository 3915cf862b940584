/* The system's stb_image, compiled apart so that its code is held to its own warnings. */
#define STB_IMAGE_IMPLEMENTATION
#define STBI_NO_STDIO
#include <stb/stb_image.h>
