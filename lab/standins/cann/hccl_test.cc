// A stand-in for the vendor's hccl_test: its flags, output and exit codes, with times from the lab's fabric model.
// Rank 0 tells lab/standins/fabric_service.py where every rank is, and hears how the run goes.
#include <ctype.h>
#include <errno.h>
#include <mpi.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "node.h"
#include "options.h"

const int RECORD = 4096, MOST_SIZES = 2048;
const int INVALID_DEVICE = 107001, DRIVER_ERROR = 507899;

struct Answer {
    char outcome[32];  // ok, corrupt, dead, hang, refused (no communicator), no_root_info, not_started, port_in_use or tls
    int detail;        // the rank that is at fault, or HCCL's return code
    float times[MOST_SIZES];
};

static int rank, ranks;

// MPI's own waits spin, which would starve the other ranks on a small machine.
static void sleep_until(MPI_Request *request)
{
    for (int done = 0, pause = 500; MPI_Test(request, &done, MPI_STATUS_IGNORE), !done; pause += pause < 20000 ? 250 : 0)
        usleep(pause);
}

static int fail_in(const char *step, int code)
{
    if (code > 0) printf("acl interface return err ./common/src/hccl_test_common.cc:712, retcode: %d.\n", code);
    printf("This is an error in %s.\n", step);
    return code;
}

// Everything up to the communicator. Returns the exit code of a rank that cannot go on.
static int prepare(Options &o, int *card)
{
    if (!hcclLabFolder()) return fail_in("get_mpi_proc", DRIVER_ERROR);
    int cards[MOST_CARDS], count = visible_cards(cards);
    if (!o.has_npus) o.npus = count;
    if (!valid(o, ranks, count)) return fail_in("check_cmd_line", -1);
    int device = device_of(rank, o.npus);
    if (device < 0 || device >= count) return fail_in("device_init", INVALID_DEVICE);
    *card = cards[device];
    return 0;
}

static void describe_rank(char *record, int card)
{
    char node[256] = "", host[256] = "", interface[64] = "", address[64] = "";
    rlimit files;
    if (hcclLabFolder()) read_node_name(node);
    gethostname(host, sizeof host);
    choose_interface(interface, address);
    getrlimit(RLIMIT_NOFILE, &files);
    FILE *out = fmemopen(record, RECORD - 1, "w");
    fprintf(out, "%s\x1f%d\x1f%d\x1f%s\x1f%s\x1f%s\x1f%ld", node, card, card >= 0 && !take_card(card), host, interface,
            address, (long)files.rlim_cur);
    for (char **setting = environ; *setting; setting++)
        if (!strncmp(*setting, "HCCL_", 5) || !strncmp(*setting, "ASCEND_", 7) || !strncmp(*setting, "LD_LIBRARY_PATH=", 16))
            fprintf(out, "\x1f%s", *setting);
    fclose(out);
}

static void ask(int fabric, const char *op, const Options &o, long long *sizes, int count, char *records, Answer &answer)
{
    strcpy(answer.outcome, "not_started");
    if (fabric < 0) return;
    dprintf(fabric, "%s %s %d", op, o.type, o.npus);
    for (int index = 0; index < count; index++) dprintf(fabric, " %lld", sizes[index]);
    for (int each = 0; each < ranks; each++) dprintf(fabric, "\x1e%s", records + each * RECORD);
    dprintf(fabric, "\x1d");
    FILE *reply = fdopen(fabric, "r");
    int fields = fscanf(reply, "%31s %d", answer.outcome, &answer.detail);
    for (int index = 0; fields > 0 && index < count; index++) fields = fscanf(reply, "%f", answer.times + index);
}

static void print_rows(Options &o, const char *op, long long *sizes, int count, const Answer &answer)
{
    bool corrupt = !strcmp(answer.outcome, "corrupt"), root = rank == o.root;
    if (o.check && overflows(o, op, ranks)) {
        o.check = 0;
        if (root) puts("Warning: The calculation result overflows, No verification is performed.");
    }
    // The new tool's table shows the root's check alone.
    const char *check = !o.check ? "NULL" : corrupt && (!NEW || answer.detail == o.root) ? "failed" : "success";
    bool endless = count > 1 && sizes[0] == sizes[1];
    for (int row = 0; endless || row < count; row++) {
        long long size = sizes[row % count];
        double time = answer.times[row % count], bandwidth = size / time / 1e3;
        if (o.check && corrupt && rank == answer.detail)
            printf(NEW ? "local rank_id %d, check result failed, %-17lld | %-14.2f | %-20.5f | failed\n"
                       : "local rank_id %d, check result failed\n", rank, size, time, bandwidth);
        if (root && !row) puts("data_size(Bytes): | aveg_time(us): | alg_bandwidth(GB/s): | check_result:");
        if (root) printf("%-17lld | %-14.2f | %-20.5f | %s\n", size, time, bandwidth, check);
        if (endless) usleep(100000);
    }
}

// The tool prints only return codes. The cause is in CANN's log of the process.
static void write_plog(const char *message)
{
    const char *root = getenv("ASCEND_PROCESS_LOG_PATH");
    if (!root) return;
    char path[4200];
    snprintf(path, sizeof path, "%s/debug/plog/plog-%d_20260310080001120.log", root, getpid());
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) *slash = 0, mkdir(path, 0750), *slash = '/';
    if (FILE *file = fopen(path, "w")) {
        fprintf(file, "[ERROR] HCCL(%d,):2026-03-10-08:00:01.120.331 [op_base.cc:1] [%d]%s\n", getpid(), getpid(), message);
        fclose(file);
    }
}

static int report(Options &o, const char *op, long long *sizes, int count, const Answer &answer)
{
    if (rank == o.root)
        printf("the minbytes is %lld, maxbytes is %lld, iters is %d, warmup_iters is %d\n", o.min, o.max, o.iterations, o.warmups);
    // Ranks that got this far wait for ever for those that did not.
    while (among(answer.outcome, " hang not_started ")) pause();
    if (among(answer.outcome, " ok corrupt ")) {
        print_rows(o, op, sizes, count, answer);
        return 0;
    }
    if (among(answer.outcome, " port_in_use tls ")) {
        bool tls = !strcmp(answer.outcome, "tls");
        if (rank == answer.detail)
            write_plog(tls ? "The tlsStatus of inconsistent ranks are [Enable]." : "host nic listen start failed, port[60000], return[11]");
        printf("hccl interface return err ./common/src/hccl_test_common.cc:538, retcode: %d \n", !tls ? 11 : NEW ? 1 : 9);
        return 0;
    }
    if (!strcmp(answer.outcome, "dead")) {
        if (answer.detail == 9) write_plog("[TaskExecStage][Timeout][HOST]Task run failed, taskType[Notify Wait]");
        printf("hccl interface return err ./opbase_test/hccl_allreduce_rootinfo_test.cc:136, retcode: %d \n", answer.detail);
        printf("hccl_op_base execute failed, Detailed logs are stored at the default path: /root/ascend/log/%s", NEW ? "\n" : "");
        if (!NEW) puts("This is an error in opbase_test_by_data_size.");
        return 0;
    }
    if (!strcmp(answer.outcome, "refused"))
        printf("hccl interface return err ./common/src/hccl_test_common.cc:538, retcode: %d \n", answer.detail);
    else if (rank == o.root)
        printf("Process %d HcclGetRootInfo failed, notify other process to exit\n", rank);
    else
        printf("Process %d received invalid data from root process %d\n", rank, o.root);
    if (!NEW) puts("This is an error in init_hcclComm.");
    return NEW ? 0 : answer.detail;
}

static int run(Options &o, int fabric)
{
    static long long sizes[MOST_SIZES];
    static char record[RECORD];
    static Answer answer;
    char *op = strdup(program_invocation_short_name);
    *strrchr(op, '_') = 0;

    int card = -1, code = prepare(o, &card), count = code ? 0 : sizes_of(o, op, ranks, sizes, MOST_SIZES);
    describe_rank(record, card);
    char *records = (char *)calloc(rank ? 1 : ranks, RECORD);
    MPI_Request request;
    MPI_Igather(record, RECORD, MPI_CHAR, records, RECORD, MPI_CHAR, 0, MPI_COMM_WORLD, &request);
    sleep_until(&request);
    if (rank == 0) ask(fabric < 0 ? connect_to_fabric() : fabric, op, o, sizes, count, records, answer);
    MPI_Ibcast(&answer, sizeof answer, MPI_CHAR, 0, MPI_COMM_WORLD, &request);
    sleep_until(&request);
    return code ? code : report(o, op, sizes, count, answer);
}

static bool tell_launcher(const char *command, bool keep_mpi_going)
{
    char reply[256];
    int unused, launcher = atoi(getenv("PMI_FD"));
    pollfd answered = {launcher, POLLIN};
    dprintf(launcher, "cmd=%s\n", command);
    while (!poll(&answered, 1, 10))
        if (keep_mpi_going) MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &unused, MPI_STATUS_IGNORE);
    return read(launcher, reply, sizeof reply) > 0;
}

// Debian's MPICH 4.0 often hangs in MPI_Finalize over TCP, unlike the vendor's choice of MPICH. So under MPICH a rank
// says goodbye to the launcher itself.
static void finish(int code)
{
    if (getenv("PMI_FD")) {
        // The second barrier keeps every socket open until no rank reads one.
        bool heard = tell_launcher("barrier_in", true) && tell_launcher("barrier_in", false) && tell_launcher("finalize", false);
        _exit(heard ? code : 1);
    }
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    sleep_until(&request);
    MPI_Finalize();
    exit(code);
}

int main(int argc, char **argv)
{
    setlinebuf(stdout);
    // Connecting before the slow start of MPI tells the fabric which runs are meant to overlap.
    const char *launched_as = getenv("PMI_RANK") ? getenv("PMI_RANK") : getenv("OMPI_COMM_WORLD_RANK");
    int fabric = launched_as && !strcmp(launched_as, "0") ? connect_to_fabric() : -1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    Options options;
    int parsed = parse(argc, argv, options);
    finish(parsed < 0 ? fail_in("parse_cmd_line", -1) : parsed ? 0 : run(options, fabric));
}
