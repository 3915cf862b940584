// Change these while the example runs.
const vec3 sun = vec3(0.8, 0.8, 0.7);
const vec3 sky = vec3(0.2, 0.2, 0.3);

vec3 light(vec3 normal)
{
    return sky + sun * max(dot(normal, normalize(vec3(-1, 2, 2))), 0);
}
