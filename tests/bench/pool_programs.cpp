// Whole programs, unchanged, with examples/malloc preloaded, beside glibc and both mimallocs. Each
// must print the same under all four.
#include "bench.hpp"

#include <cmath>
#include <filesystem>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {

// pool.mk puts each library beside this program.
struct Malloc {
    std::string name, library, needs;
};

const Malloc all_mallocs[] = {
    {"pool.h", "libpool_malloc.so", "Linux"},
    {"glibc", "", ""},
    {"mimalloc 2", "mimalloc2.so", "libmimalloc-dev"},
    {"mimalloc 3", "mimalloc3.so", "conda-forge's mimalloc, under $PEERS"}};

// The shell runs `command` with $N as the size, and $S as the folder of the scripts.
struct Program {
    const char *title, *file, *package;
    size_t size;
    const char *command;
};

const Program programs[] = {
    {"Lua", "lua5.4", "lua5.4", 10000, "$S/entities.lua $N"},
    {"SQLite", "sqlite3", "sqlite3", 15000, "-cmd \".param set :rows $N\" :memory: <$S/scores.sql"},
    {"Python, parsing its library", "python3", "python3", 24, "$S/parse.py $N 0"},
    {"Python, on threads that come and go", "python3", "python3", 24, "$S/parse.py $N 2"},
    {"clang, on pool.h", "clang", "clang", 100,
     "-O1 -S -o - -x c -DPOOL_IMPLEMENTATION $([ $N -lt 50 ] && echo -DPOOL_MINIMAL) "
     "-DPOOL_NO_HEAP ../../pool.h"},
    {"Z3, on queens", "z3", "z3", 22, "-in <<E\n$(/usr/bin/lua5.4 $S/queens.lua $N)\nE"},
    {"jq", "jq", "jq", 25000,
     "-nc \"[range($N) | {id: ., name: \\\"unit \\(. % 977)\\\", at: [., 1, 2]}] | tojson | "
     "fromjson | group_by(.name) | map(map(.at[0]) | add)\""},
    {"git grep, on two threads", "git", "git", 100,
     "-C /usr/include$([ $N -lt 50 ] && echo /net) grep --no-index --threads=2 -c alloc -- "
     "':!boost'"},
    {"xz, on two threads", "xz", "xz-utils", 2500,
     "-T2 -2 --block-size=1MiB <<E\n$(seq 1 7 ${N}000)\nE"}};

// Returns a hash of the output, and raises *peak to the MiB that were resident.
uint64_t run(const Program &program, const std::string &library, double *peak)
{
    std::string command = "N=" + std::to_string(bench::scaled(program.size)) +
                          " S=pool_programs; exec env PYTHONMALLOC=malloc PYTHONHASHSEED=0 "
                          "LD_PRELOAD='" +
                          library + "' /usr/bin/" + program.file + " " + program.command;
    int ends[2], status = 0;
    if (pipe(ends) != 0) bench::fail("pipe");
    if (fork() == 0) {
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        execl("/bin/sh", "sh", "-c", command.c_str(), nullptr);
        _exit(127);
    }
    close(ends[1]);
    std::string output;
    char piece[65536];
    for (ssize_t count; (count = read(ends[0], piece, sizeof piece)) > 0;)
        output.append(piece, size_t(count));
    close(ends[0]);
    rusage usage = {};
    if (wait3(&status, 0, &usage) < 0 || status != 0) bench::fail(command + "\n" + output);
    *peak = std::max(*peak, double(usage.ru_maxrss) / 1024);
    return std::hash<std::string>()(output);
}

// Returns the time of the faster mimalloc over ours, or 0 if there is none.
double compare(const std::string &work, const Program &program, const std::vector<Malloc> &mallocs)
{
    std::vector<double> peaks(mallocs.size());
    std::vector<std::vector<double>> times(mallocs.size());
    std::vector<bench::Contender> contenders;
    for (size_t i = 0; i < mallocs.size(); i++) {
        auto timed = [&, i] {
            double start = bench::seconds();
            uint64_t hash = run(program, mallocs[i].library, &peaks[i]);
            times[i].push_back(bench::seconds() - start);
            return hash;
        };
        contenders.push_back({mallocs[i].name, timed, i > 1 ? 0.85 : 0});
    }
    bench::compare(work, 1, contenders);

    double least = 0;
    for (size_t i = 0; i < mallocs.size(); i++) {
        bench::figure(work, mallocs[i].name + ", peak", peaks[i], "MiB");
        std::vector<double> ratios;
        for (size_t round = 1; round < times[i].size(); round++)
            ratios.push_back(times[i][round] / times[0][round]);
        double ratio = bench::quantile(ratios, 0.5);
        if (i > 1 && (least == 0 || ratio < least)) least = ratio;
    }
    return least;
}

} // namespace

int main(int, char **argv)
{
    std::vector<Malloc> mallocs;
    std::filesystem::path folder = std::filesystem::absolute(argv[0]).parent_path();
    for (Malloc each : all_mallocs) {
        if (!each.library.empty()) each.library = folder / each.library;
        if (each.library.empty() || std::filesystem::exists(each.library)) mallocs.push_back(each);
        else bench::skip(each.name.c_str(), each.needs.c_str());
    }
    double logarithms = 0, count = 0;
    for (const Program &program : programs) {
        std::string work = std::string("As malloc, ") + program.title;
        if (!bench::wanted(work)) continue;
        if (!std::filesystem::exists(std::string("/usr/bin/") + program.file)) {
            bench::skip(work.c_str(), program.package);
        } else if (double ratio = compare(work, program, mallocs); ratio > 0) {
            logarithms += std::log(ratio);
            count++;
        }
    }
    if (count > 0)
        bench::figure("As malloc, the geometric mean", "the faster mimalloc over pool.h",
                      std::exp(logarithms / count), "x");
}
