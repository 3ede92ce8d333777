// What a rank sees of its node: cards, the network interface that HCCL would take, and the lab's fabric.
#include <arpa/inet.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <sys/file.h>
#include <sys/un.h>

extern "C" const char *hcclLabFolder(void);

const int MOST_CARDS = 64;

static int read_ids(const char *list, int *ids)
{
    int count = 0;
    for (char *id = strtok(strdup(list), ","); id && count < MOST_CARDS; id = strtok(0, ",")) ids[count++] = atoi(id);
    return count;
}

static int open_card(int physical)
{
    char path[32];
    snprintf(path, sizeof path, "/dev/davinci%d", physical);
    return open(path, O_RDONLY);
}

// Fills in the physical id of each card that the runtime numbers.
static int visible_cards(int *physical)
{
    int count = 0, kept = 0, filter[MOST_CARDS];
    for (int id = 0; id < MOST_CARDS; id++)
        if (close(open_card(id)) == 0) physical[count++] = id;
    if (!getenv("ASCEND_RT_VISIBLE_DEVICES")) return count;
    int listed = read_ids(getenv("ASCEND_RT_VISIBLE_DEVICES"), filter);
    for (; kept < listed && filter[kept] >= kept && filter[kept] < count; kept++) physical[kept] = physical[filter[kept]];
    return kept;
}

static int device_of(int rank, int npus)
{
    int ids[MOST_CARDS];
    int count = getenv("HCCL_TEST_USE_DEVS") ? read_ids(getenv("HCCL_TEST_USE_DEVS"), ids) : 0;
    if (!count) return rank % npus;
    qsort(ids, count, sizeof *ids, [](const void *a, const void *b) { return *(const int *)a - *(const int *)b; });
    int index = rank % (NEW ? count : npus);
    return index < count ? ids[index] : 0;
}

// The lock lasts as long as the process, so a leftover rank keeps the card from the next run.
static bool take_card(int physical) { return flock(open_card(physical), LOCK_EX | LOCK_NB) == 0; }

static bool fits_ifname(const char *name, const char *rule)
{
    bool negated = *rule == '^', exact = rule[negated] == '=', listed = false;
    for (char *item = strtok(strdup(rule + negated + exact), ","); item; item = strtok(0, ","))
        listed |= exact ? !strcmp(name, item) : !strncmp(name, item, strlen(item));
    return listed != negated;
}

// HCCL_IF_IP, else HCCL_SOCKET_IFNAME, else the first by name with docker and lo last. Empty when none fits.
static void choose_interface(char *name, char *address)
{
    const char *ip = getenv("HCCL_IF_IP"), *rule = getenv("HCCL_SOCKET_IFNAME");
    auto lateness = [](const char *name) { return !strcmp(name, "lo") ? 2 : !strncmp(name, "docker", 6); };
    ifaddrs *each;
    for (getifaddrs(&each); each; each = each->ifa_next) {
        if (!each->ifa_addr || each->ifa_addr->sa_family != AF_INET) continue;
        const char *its = inet_ntoa(((sockaddr_in *)each->ifa_addr)->sin_addr);
        if (ip ? strcmp(ip, its) : rule && !fits_ifname(each->ifa_name, rule)) continue;
        int later = lateness(each->ifa_name) - lateness(name);
        if (*name && (later ? later : strcmp(each->ifa_name, name)) >= 0) continue;
        strcpy(name, each->ifa_name);
        strcpy(address, its);
    }
}

static void read_node_name(char *name)
{
    char path[4200];
    snprintf(path, sizeof path, "%s/name", hcclLabFolder());
    FILE *file = fopen(path, "r");
    if (!file || fscanf(file, "%255s", name) != 1) *name = 0;
}

static int connect_to_fabric()
{
    if (!hcclLabFolder()) return -1;
    sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/fabric.sock", open(hcclLabFolder(), O_PATH));
    int fabric = socket(AF_UNIX, SOCK_STREAM, 0);
    return connect(fabric, (sockaddr *)&address, sizeof address) ? -1 : fabric;
}
