// hccl_test's command line. NEW is 1 for CANN 8.5 and later.
#include <getopt.h>

#define REFUSE(...) (printf(__VA_ARGS__), false)

struct Options {
    long long min = 64 << 20, max = 64 << 20, step = 0;
    double factor = 1;
    bool has_step = false, has_factor = false, has_npus = false;
    int iterations = 20, warmups = NEW ? 10 : 5, root = 0, check = 1, npus = 0;
    int zero_copy = 0, symmetric = 0, device_time = 0;
    const char *reduction = "sum", *type = "fp32";
};

static bool among(const char *word, const char *list)
{
    char padded[64];
    snprintf(padded, sizeof padded, " %s ", word);
    return strstr(list, padded);
}

static long long digits(const char *text)
{
    if (text[strspn(text, "0123456789")] == 0) return atoll(text);
    puts("Error:In judge all digit, Check whether the value of [-i -n -r -w -c -p] is a positive integer.");
    return -1;
}

static long long bytes(const char *text)
{
    char *unit;
    long long number = strtoll(text, &unit, 10);
    if (!*unit) return number;
    const char *units = "KMG", *found = strchr(units, toupper(*unit));
    return found && !unit[1] ? number << 10 * (found - units + 1) : -1;
}

// 0: go on, 1: help was printed, -1: refused.
static int parse(int argc, char **argv, Options &o)
{
    static const option names[] = {
        {"op", 1, 0, 'o'}, {"datatype", 1, 0, 'd'}, {"minbytes", 1, 0, 'b'}, {"maxbytes", 1, 0, 'e'},
        {"stepbytes", 1, 0, 'i'}, {"stepfactor", 1, 0, 'f'}, {"root", 1, 0, 'r'}, {"iters", 1, 0, 'n'},
        {"warmup_iters", 1, 0, 'w'}, {"check", 1, 0, 'c'}, {"npus", 1, 0, 'p'}, {"help", 0, 0, 'h'},
#if NEW
        {"onlydevicetime", 1, 0, 't'}, {"symmetric_memory", 1, 0, 'm'}, {"zero_copy", 1, 0, 'z'}, {"nslb", 1, 0, 's'},
#endif
        {0, 0, 0, 0}};
    const char *letters = NEW ? "o:d:b:e:i:f:r:n:w:c:p:ht:m:z:s:" : "o:d:b:e:i:f:r:n:w:c:p:h";
    for (int letter; (letter = getopt_long(argc, argv, letters, names, 0)) != -1;) {
        switch (letter) {
        case 'b': o.min = bytes(optarg); break;
        case 'e': o.max = bytes(optarg); break;
        case 'i': o.step = digits(optarg), o.has_step = true; break;
        case 'f': o.factor = atof(optarg), o.has_factor = true; break;
        case 'n': o.iterations = digits(optarg); break;
        case 'w': o.warmups = digits(optarg); break;
        case 'r': o.root = digits(optarg); break;
        case 'c': o.check = digits(optarg); break;
        case 'p': o.npus = digits(optarg), o.has_npus = true; break;
        case 'z': o.zero_copy = digits(optarg); break;
        case 'm': o.symmetric = digits(optarg); break;
        case 't': o.device_time = digits(optarg); break;
        case 'o': o.reduction = optarg; break;
        case 'd': o.type = optarg; break;
        case 's': break;
        case 'h':
            puts("USAGE: ./test ");
            for (const option *each = names; each->name; each++) printf("\t[-%c,--%s]\n", each->val, each->name);
            return 1;
        default: puts("invalid option \nTry [-h --help] for more information."); return -1;
        }
    }
    if (optind == argc) return 0;
    printf("non-option ARGV-elements: %s \n", argv[optind]);
    return -1;
}

static bool valid(const Options &o, int ranks, int devices)
{
    if (o.min <= 0 || o.max <= 0) return REFUSE("invalid size specified for [-b,--minbytes] or [-e,--maxbytes]\n");
    if (o.step < 0) return REFUSE("Error: [-i,--stepbytes] must be greater than or equal to 0.\n");
    if (o.max < o.min)
        return REFUSE("invalid option: maxbytes < minbytes, Check the [-b,--minbytes] and [-e,--maxbytes] options.\n");
    if (o.has_factor && o.factor <= 1) return REFUSE("Error: [-f,--stepfactor] Must be greater than 1.0f, Start step mod.\n");
    if (o.has_factor && o.has_step)
        puts("Warning: [-f,--stepfactor] and [-i,--stepbytes] are set, [-f,--stepfactor] is enabled by default.");
    if (!among(o.type, " int8 int16 int32 int64 uint8 uint16 uint32 uint64 fp16 fp32 fp64 bfp16 ") &&
        !(NEW && among(o.type, " int128 hif8 fp8e4m3 fp8e5m2 fp8e8m0 ")))
        return REFUSE("Error: [-d,--datatype] is invalid, Use [-h,--help] to check the correct input parameter.\n");
    if (!among(o.reduction, " sum prod max min "))
        return REFUSE("Error: [-o,--op] is invalid, Use [-h,--help] to check the correct input parameter.\n");
    if (o.warmups < 0 || o.iterations < 0)
        return REFUSE("Error: [-n,--iters] is invalid, iters must be greater than or equal to 0.\n");
    if (o.device_time && (o.iterations > 100 || o.warmups > 100))
        return REFUSE("Error: [-n,--iters] is invalid, onlydevicetime is 1, but iters > 100\n");
    if (o.root < 0 || o.root >= ranks)
        return REFUSE("Error: [-r,--root <root>] is invalid, root rank must be greater than or equal to 0 and less than "
                      "or equal to %d.\n", ranks - 1);
    if (o.check < 0 || o.check > 1 + NEW) return REFUSE("Error: [-c,--check] is invalid, check should be 0 or 1 or 2\n");
    if (!devices) return REFUSE("Error: The number of device is 0.Check whether the package is correct.\n");
    if (o.npus < 1 || o.npus > devices)
        return REFUSE("Error: [-p,--npus <npus used for one node>] is invalid, npus must be greater than or equal to 1 "
                      "and less than or equal to %d.\n", devices);
    if (o.zero_copy && o.symmetric) return REFUSE("Error: Zero-copy and symmetric memory cannot be enabled simultaneously.\n");
    return true;
}

static long long aligned(long long size, int ranks)
{
    long long unit = size > 16 << 20 ? 512LL * ranks : ranks;
    return size < ranks ? ranks : size / unit * unit;
}

// The sizes to measure, at most `limit` of them.
static int sizes_of(Options &o, const char *op, int ranks, long long *sizes, int limit)
{
    if (!o.has_step) o.step = o.max == o.min ? 1 : (o.max - o.min) / 10;
    if (NEW && !among(op, " all_reduce reduce broadcast ")) {
        o.min = aligned(o.min, ranks);
        o.max = aligned(o.max, ranks);
        o.step = (o.step + ranks - 1) / ranks * ranks;
    }
    int count = 0;
    for (long long size = o.min; size <= o.max && count < limit; size = o.has_factor ? size * o.factor : size + o.step)
        sizes[count++] = size;
    return count;
}

// Whether the tool drops the check because the expected result does not fit the type.
static bool overflows(const Options &o, const char *op, int ranks)
{
    if (!among(op, " all_reduce reduce reduce_scatter ")) return false;
    auto is = [&](const char *types, int from) { return among(o.type, types) && ranks >= from; };
    if (!strcmp(o.reduction, "prod"))
        return is(" int8 ", 7) || is(" fp16 ", 16) || is(" int32 ", 31) || is(" int64 ", 63) || is(" fp32 ", 128);
    return !strcmp(o.reduction, "sum") && (is(" int8 bfp16 ", 64) || is(" fp16 ", 512));
}
