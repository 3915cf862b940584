"""What only a compiler can show: that one kind of id is refused where another belongs."""

from check import CC, ROOT, main, run, test

PROGRAM = """
#include "handle.h"
HANDLE_ID_TYPE(MeshId, uint16_t);
HANDLE_ID_TYPE(TextureId, uint16_t);
HANDLE_TYPED_CALLS(mesh, MeshId, int)
int *look_up(const HandleTable *meshes, %s id) { return mesh_get(meshes, id); }
"""


@test
def the_compiler_refuses_a_textures_id_where_a_meshs_belongs(folder):
    for kind, compiles in (("MeshId", True), ("TextureId", False), ("HandleId", False)):
        (folder / "typed.c").write_text(PROGRAM % kind)
        done = run(*CC.split(), "-std=c99", "-Wall", "-Wconversion", "-Werror", f"-I{ROOT}", "-c",
                   "typed.c", cwd=folder, status=None)
        assert (done.returncode == 0) == compiles, done


main()
