// The benchmark harness: contenders take turns on the same work, and are compared round by round.
//
//   $SCALE   multiplies every size (default 1)
//   $ROUNDS  timed rounds, after one to warm up (default 11)
//   $WORK    runs only the work whose title contains it
//   $RESULTS a file to which each row is added, tab-separated, for report.py
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>
#include <vector>

namespace bench {

inline double setting(const char *name, double fallback)
{
    const char *text = std::getenv(name);
    return text && *text ? std::strtod(text, nullptr) : fallback;
}

inline size_t scaled(size_t size)
{
    return std::max<size_t>(1, size_t(double(size) * setting("SCALE", 1)));
}

// Ask before an expensive set-up.
inline bool wanted(const std::string &work)
{
    const char *part = std::getenv("WORK");
    return !part || work.find(part) != std::string::npos;
}

// Makes the compiler produce the value, and finish its writes to memory.
template <class T>
inline void keep(const T &value)
{
    asm volatile("" : : "r,m"(value) : "memory");
}

struct Random {
    uint64_t state = 1;
    size_t below(size_t bound)
    {
        state = state * 6364136223846793005u + 1442695040888963407u;
        return size_t(((state >> 32) * bound) >> 32);
    }
};

inline double seconds()
{
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
}

inline double quantile(std::vector<double> values, double fraction)
{
    std::sort(values.begin(), values.end());
    return values[size_t(double(values.size() - 1) * fraction)];
}

// In the table, a name that starts with "bare " is the limit: the same work with no check and no
// bookkeeping. One that starts with a header's name is another form of ours. The rest are peers.
struct Contender {
    std::string name;
    std::function<uint64_t()> run;      // one round; returns a checksum of what it computed
    double target = 0;                  // the least wanted of (its time / ours); 0: none
    std::function<void()> prepare = {}; // before each round, not timed
};

[[noreturn]] inline void fail(const std::string &why)
{
    std::fprintf(stderr, "benchmark failed: %s\n", why.c_str());
    std::exit(1);
}

inline void skip(const char *peer, const char *package)
{
    std::printf("skipped %s: needs %s\n", peer, package);
}

inline void record(const std::string &work, const std::string &name, const char *unit,
                   std::initializer_list<double> values, const char *verdict = nullptr)
{
    const char *path = std::getenv("RESULTS");
    FILE *file = path ? std::fopen(path, "a") : nullptr;
    if (!file) return;
    std::fprintf(file, "%s\t%s\t%s", work.c_str(), name.c_str(), unit);
    for (double value : values) std::fprintf(file, "\t%.6g", value);
    if (verdict) std::fprintf(file, "\t%s", verdict);
    std::fprintf(file, "\n");
    std::fclose(file);
}

// A result that is no race: a footprint, a percentile, bytes per item.
inline void figure(const std::string &work, const std::string &name, double value, const char *unit)
{
    std::printf("%s: %s: %.4g %s\n", work.c_str(), name.c_str(), value, unit);
    record(work, name, unit, {value});
}

// A target of 1 asks for a tie, which is anything within a tenth.
inline const char *verdict(double ratio, double target)
{
    if (ratio >= target) return "met";
    return target == 1 && ratio >= 0.9 ? "tie" : "MISSED";
}

// The first contender is ours. A round makes `calls` calls, and should take 5 to 50 ms. All must
// return the same checksum in each round, which shows that they did the same work.
inline void compare(const std::string &work, size_t calls, const std::vector<Contender> &contenders)
{
    if (!wanted(work)) return;
    size_t count = contenders.size(), rounds = std::max<size_t>(1, size_t(setting("ROUNDS", 11)));
    std::vector<std::vector<double>> times(count);
    for (size_t round = 0; round <= rounds; round++) {
        std::vector<uint64_t> sums(count);
        for (size_t turn = 0; turn < count; turn++) {
            size_t who = (turn + round) % count;
            if (contenders[who].prepare) contenders[who].prepare();
            double start = seconds();
            sums[who] = contenders[who].run();
            if (round > 0) times[who].push_back((seconds() - start) * 1e9 / double(calls));
        }
        for (size_t who = 1; who < count; who++)
            if (sums[who] != sums[0]) fail(work + ": " + contenders[who].name + " did other work");
    }

    std::printf("\n%s\n", work.c_str());
    for (size_t who = 0; who < count; who++) {
        std::vector<double> ratios(rounds);
        for (size_t i = 0; i < rounds; i++) ratios[i] = times[who][i] / times[0][i];
        double time = quantile(times[who], 0.5), ratio = quantile(ratios, 0.5);
        double low = quantile(ratios, 0.25), high = quantile(ratios, 0.75);
        double target = contenders[who].target;
        std::printf("  %-40s %10.2f ns", contenders[who].name.c_str(), time);
        if (who > 0) std::printf(" %8.2fx (%.2f to %.2f)", ratio, low, high);
        if (target > 0) std::printf("  target %.2fx: %s", target, verdict(ratio, target));
        std::printf("\n");
        record(work, contenders[who].name, "ns", {time, ratio, low, high, target},
               verdict(ratio, target));
    }
    std::fflush(stdout);
}

} // namespace bench
