#ifdef VERTEX

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 uv;
layout(location = 3) in vec4 color;

uniform vec4 bounds; // the centre and radius of a sphere around the model
uniform float turn;

out Surface { vec3 normal; vec2 uv; vec4 color; } surface;

void main()
{
    float c = cos(turn), s = sin(turn);
    mat3 from_above = mat3(1, 0, 0, 0, 0.866, 0.5, 0, -0.5, 0.866);
    mat3 view = from_above * mat3(c, 0, -s, 0, 1, 0, s, 0, c);
    gl_Position = vec4(view * (position - bounds.xyz) / bounds.w * vec3(1, 1, -1), 1);
    surface.normal = view * normal;
    surface.uv = uv;
    surface.color = color;
}

#else

#include "light.glsl"

uniform sampler2D image;

in Surface { vec3 normal; vec2 uv; vec4 color; } surface;
out vec4 pixel;

void main()
{
    vec3 normal = normalize(gl_FrontFacing ? surface.normal : -surface.normal);
    vec3 color = texture(image, surface.uv).rgb * surface.color.rgb * light(normal);
    pixel = vec4(pow(color, vec3(1 / 2.2)), 1);
}

#endif
