/* Makes every kind of system call that a stop can disturb, and checks each result and each byte. It prints `all whole`, or fails at
 * the first call that ends otherwise than it does alone.
 *
 * Usage: whole_calls ROUNDS [children] [timed] [traceable]
 * It goes on after ROUNDS for as long as the file `go-on` exists. A thread of its own calls `tick` every millisecond.
 * With `children`, processes exit all the time, and SIGCHLD has no handler.
 * With `traceable`, Yama lets any process of the user attach.
 * With `timed`, a wait that takes nearly twice its timeout counts too, which needs a quiet machine. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <termios.h>
#include <time.h>
#include <unistd.h>

#define SIZE (1 << 20)
#define PARTS 7
#define MESSAGES 600
#define MESSAGE_SIZE 1024
#define MILLISECOND 1000000L

static char sent[SIZE], received[SIZE];
static int has_children, is_timed, source_file;

#define EXPECT(call, expected) expect(#call, (call), (expected))
#define EXPECT_ERROR(call, error) expect(#call, (call) == -1 ? -errno : 0, -(error))

static void expect(const char *call, long result, long expected) {
    if (result != expected) dprintf(1, "%s gave %ld and not %ld (errno %d)\n", call, result, expected, errno), _exit(1);
}

static int must(int result) {
    if (result < 0) perror("whole_calls"), exit(2);
    return result;
}

/* The other end of each transfer is a thread that runs one job at a time. */
static void (*volatile peers_job)(int);
static int peers_end;
static sem_t job_begins, job_ends;

static void *peer(void *unused) {
    for (;;) {
        EXPECT(sem_wait(&job_begins), 0);
        peers_job(peers_end);
        sem_post(&job_ends);
    }
    return unused;
}

static void start_peer(void (*job)(int), int end) { peers_job = job, peers_end = end, sem_post(&job_begins); }

static void await_peer(void) { EXPECT(sem_wait(&job_ends), 0); }

static void check_received(long size) {
    EXPECT(memcmp(sent, received, size) != 0, 0);
    memset(received, 0, size);
}

static void read_all(int end) {
    long size = 0, more;
    while (size < SIZE && (more = read(end, received + size, SIZE - size)) > 0) size += more;
    EXPECT(size, SIZE);
    check_received(SIZE);
}

static void write_in_pieces(int end) {
    for (long at = 0; at < SIZE; at += SIZE / 16) EXPECT(write(end, sent + at, SIZE / 16), SIZE / 16);
}

/* The parts have different sizes, and one is empty. */
static struct iovec *parts_of(char *buffer) {
    static const long ends[PARTS + 1] = {0, 1, 70001, 70001, 300000, 300007, 900000, SIZE};
    static __thread struct iovec parts[PARTS];
    for (int index = 0; index < PARTS; index++) parts[index] = (struct iovec){buffer + ends[index], ends[index + 1] - ends[index]};
    return parts;
}

enum channel { PIPE, UNIX_SOCKET, TCP_SOCKET, TERMINAL };

/* The first end reads, and the second writes. */
static void open_channel(enum channel kind, int ends[2]) {
    if (kind == PIPE) must(pipe(ends));
    if (kind == UNIX_SOCKET) must(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    if (kind == TCP_SOCKET) {
        static struct sockaddr_in address = {.sin_family = AF_INET};
        static int listener;
        if (!listener) {
            address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
            listener = must(socket(AF_INET, SOCK_STREAM, 0));
            must(bind(listener, &address, sizeof address)), must(listen(listener, 1));
            must(getsockname(listener, &address, &(socklen_t){sizeof address}));
        }
        ends[1] = must(socket(AF_INET, SOCK_STREAM, 0));
        must(setsockopt(ends[1], SOL_SOCKET, SO_SNDBUF, &(int){100000}, sizeof(int)));
        must(connect(ends[1], &address, sizeof address));
        ends[0] = must(accept(listener, NULL, NULL));
    }
    if (kind == TERMINAL) {
        struct termios settings;
        ends[0] = must(posix_openpt(O_RDWR | O_NOCTTY));
        must(unlockpt(ends[0]));
        ends[1] = must(open(ptsname(ends[0]), O_RDWR | O_NOCTTY));
        must(tcgetattr(ends[1], &settings)), cfmakeraw(&settings), must(tcsetattr(ends[1], TCSANOW, &settings));
    }
}

static void close_both(int ends[2]) { close(ends[0]), close(ends[1]); }

/* A compiler may rely on the arguments being in their registers after a system call. */
static long write_keeping_registers(long end) {
#ifdef __aarch64__
    register long result __asm__("x0") = end, second __asm__("x1") = (long)sent, third __asm__("x2") = SIZE, fourth __asm__("x3") = 4,
                         fifth __asm__("x16") = 5, sixth __asm__("x18") = 6, number __asm__("x8") = SYS_write;
    __asm__ volatile("svc #0" : "+r"(result), "+r"(second), "+r"(third), "+r"(fourth), "+r"(fifth), "+r"(sixth), "+r"(number) : : "memory");
    const long first = number == SYS_write ? end : -1;
#else
    long result = SYS_write, first = end, second = (long)sent, third = SIZE;
    register long fourth __asm__("r10") = 4, fifth __asm__("r8") = 5, sixth __asm__("r9") = 6;
    __asm__ volatile("syscall" : "+a"(result), "+D"(first), "+S"(second), "+d"(third), "+r"(fourth), "+r"(fifth), "+r"(sixth) : : "rcx", "r11", "memory");
#endif
    return first == end && second == (long)sent && third == SIZE && fourth == 4 && fifth == 5 && sixth == 6 ? result : -1;
}

enum way_to_send { WRITE, WRITEV, SEND, SENDMSG, SENDFILE, SPLICE };

static void send_all(enum channel kind, enum way_to_send way) {
    int ends[2], full[2];
    open_channel(kind, ends);
    start_peer(read_all, ends[0]);
    if (way == WRITE) EXPECT(write_keeping_registers(ends[1]), SIZE);
    if (way == WRITEV) EXPECT(writev(ends[1], parts_of(sent), PARTS), SIZE);
    if (way == SEND) EXPECT(send(ends[1], sent, SIZE, 0), SIZE);
    if (way == SENDMSG) EXPECT(sendmsg(ends[1], &(struct msghdr){.msg_iov = parts_of(sent), .msg_iovlen = PARTS}, 0), SIZE);
    if (way == SENDFILE) EXPECT(sendfile(ends[1], source_file, &(off_t){0}, SIZE), SIZE);
    if (way == SPLICE) {
        must(pipe(full)), must(fcntl(full[1], F_SETPIPE_SZ, SIZE));
        EXPECT(write(full[1], sent, SIZE), SIZE);
        EXPECT(splice(full[0], NULL, ends[1], NULL, 2 * SIZE, 0), SIZE);
        close_both(full);
    }
    await_peer();
    close_both(ends);
}

static void receive_all(enum channel kind, int has_parts) {
    int ends[2];
    open_channel(kind, ends);
    start_peer(write_in_pieces, ends[1]);
    if (has_parts) EXPECT(recvmsg(ends[0], &(struct msghdr){.msg_iov = parts_of(received), .msg_iovlen = PARTS}, MSG_WAITALL), SIZE);
    else EXPECT(recv(ends[0], received, SIZE, MSG_WAITALL), SIZE);
    check_received(SIZE);
    await_peer();
    close_both(ends);
}

static void each_message(char *buffer, struct mmsghdr messages[MESSAGES], struct iovec parts[MESSAGES]) {
    for (int index = 0; index < MESSAGES; index++) {
        parts[index] = (struct iovec){buffer + index * MESSAGE_SIZE, MESSAGE_SIZE};
        messages[index] = (struct mmsghdr){.msg_hdr = {.msg_iov = &parts[index], .msg_iovlen = 1}};
    }
}

static void receive_messages(int end) {
    static struct mmsghdr messages[MESSAGES];
    static struct iovec parts[MESSAGES];
    each_message(received, messages, parts);
    EXPECT(recvmmsg(end, messages, MESSAGES, 0, NULL), MESSAGES);
    EXPECT_ERROR(recv(end, received, 1, MSG_DONTWAIT), EAGAIN);
    check_received(MESSAGES * MESSAGE_SIZE);
}

static void exchange_messages(void) {
    static struct mmsghdr messages[MESSAGES];
    static struct iovec parts[MESSAGES];
    int ends[2];
    must(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
    each_message(sent, messages, parts);
    start_peer(receive_messages, ends[0]);
    EXPECT(sendmmsg(ends[1], messages, MESSAGES, MSG_NOSIGNAL), MESSAGES);
    await_peer();
    close_both(ends);
}

static void read_devices_and_copy_files(void) {
    const int zero = must(open("/dev/zero", O_RDONLY)), random = must(open("/dev/urandom", O_RDWR)), copy = must(memfd_create("copy", 0));
    EXPECT(syscall(SYS_getrandom, received, SIZE / 4, 0), SIZE / 4);
    EXPECT(read(random, received, SIZE / 4), SIZE / 4);
    EXPECT(write(random, sent, SIZE / 8), SIZE / 8);
    EXPECT(readv(zero, parts_of(received), PARTS), SIZE);
    EXPECT(pread(zero, received, SIZE, 0), SIZE);
    EXPECT(sendfile(copy, source_file, &(off_t){0}, SIZE / 2), SIZE / 2);
    EXPECT(copy_file_range(source_file, &(off_t){SIZE / 2}, copy, NULL, SIZE, 0), SIZE / 2);
    EXPECT(pread(copy, received, SIZE, 0), SIZE);
    check_received(SIZE);
    close(zero), close(random), close(copy);
}

static pthread_t main_thread;
static volatile sig_atomic_t handled;

static void count_signal(int signal) { handled += signal > 0; }

static void await_full_pipe(int end) {
    for (int size = 0; size < fcntl(end, F_GETPIPE_SZ); usleep(200)) must(ioctl(end, FIONREAD, &size));
}

static void interrupt_when_full(int end) {
    await_full_pipe(end);
    /* As with any signal, one that comes before the thread waits does not end the wait. */
    while (peers_job) pthread_kill(main_thread, SIGUSR2), usleep(1000);
}

static void close_when_full(int end) { await_full_pipe(end), close(end); }

static void stay_short(void) {
    int ends[2];
    open_channel(PIPE, ends);
    const long capacity = fcntl(ends[1], F_GETPIPE_SZ);
    must(fcntl(ends[1], F_SETFL, O_NONBLOCK));
    EXPECT(write(ends[1], sent, SIZE), capacity);
    EXPECT(read(ends[0], received, SIZE), capacity);
    EXPECT(writev(ends[1], parts_of(sent), PARTS), capacity);
    EXPECT(readv(ends[0], parts_of(received), PARTS), capacity);
    EXPECT(sendfile(ends[1], source_file, &(off_t){0}, SIZE), capacity);
    EXPECT(read(ends[0], received, SIZE), capacity);

    /* A handler ends a transfer that has begun, even with SA_RESTART. */
    must(fcntl(ends[1], F_SETFL, 0));
    start_peer(interrupt_when_full, ends[0]);
    EXPECT(write(ends[1], sent, SIZE), capacity);
    peers_job = NULL, await_peer(), usleep(1);
    EXPECT(read(ends[0], received, SIZE), capacity);

    handled = 0;
    start_peer(close_when_full, ends[0]);
    EXPECT(write(ends[1], sent, SIZE), capacity);
    await_peer(), close(ends[1]);
    EXPECT(handled, 1);

    open_channel(UNIX_SOCKET, ends);
    const long room = send(ends[1], sent, SIZE, MSG_DONTWAIT);
    EXPECT(room > 0 && room < SIZE, 1);
    EXPECT(recv(ends[0], received, SIZE, MSG_WAITALL | MSG_DONTWAIT), room);
    must(fcntl(ends[1], F_SETFL, O_NONBLOCK));
    EXPECT(write(ends[1], sent, SIZE), room);
    close(ends[1]);
    EXPECT(recv(ends[0], received, SIZE, MSG_WAITALL), room);
    close(ends[0]);

    must(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends));
    EXPECT(send(ends[1], sent, 100000, 0) + send(ends[1], sent, 10, 0), 100010);
    EXPECT(recv(ends[0], received, SIZE, MSG_WAITALL), 100000);
    close_both(ends);
    EXPECT(pread(source_file, received, SIZE, 1000), SIZE - 1000);
}

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

/* A socket's timeout is counted in the kernel's ticks, and can end up to one of those early. */
#define WAIT(check) do { \
        for (volatile int turn = rand() % 100000; turn--;) {} \
        const long began = now(); \
        check; \
        const long took = now() - began; \
        expect("too early: " #check, took < (is_timed ? timeout - 10 * MILLISECOND : 0), 0); \
        expect("too late: " #check, is_timed && took > timeout * 19 / 10, 0); \
    } while (0)

static void wait_with_timeout(int kind) {
    const long timeout = (is_timed ? 100 : 1) * MILLISECOND;
    const struct timespec time = {0, timeout};
    struct timeval coarse_time = {0, timeout / 1000};
    int ends[2], others[2];
    const int poller = must(epoll_create1(0));
    sigset_t awaited;
    sigemptyset(&awaited), sigaddset(&awaited, SIGUSR1);
    open_channel(UNIX_SOCKET, ends), must(pipe(others));
    must(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &coarse_time, sizeof coarse_time));
    must(setsockopt(ends[1], SOL_SOCKET, SO_SNDTIMEO, &coarse_time, sizeof coarse_time));
    WAIT(EXPECT(epoll_wait(poller, &(struct epoll_event){0}, 1, timeout / MILLISECOND), 0));
    if (kind == 0) WAIT(EXPECT_ERROR(sigtimedwait(&awaited, NULL, &time), EAGAIN));
    if (kind == 1) {
        const int semaphore = must(semget(IPC_PRIVATE, 1, 0600));
        WAIT(EXPECT_ERROR(semtimedop(semaphore, &(struct sembuf){0, -1, 0}, 1, &time), EAGAIN));
        semctl(semaphore, 0, IPC_RMID);
    }
    if (kind == 2) WAIT(EXPECT(poll(NULL, 0, timeout / MILLISECOND), 0));
    if (kind == 3) WAIT(EXPECT(select(0, NULL, NULL, NULL, &coarse_time), 0));
    if (kind == 4) WAIT(EXPECT(nanosleep(&time, NULL), 0));
    if (kind == 5) WAIT(EXPECT_ERROR(read(ends[0], received, 1), EAGAIN));
    if (kind == 6) WAIT(EXPECT_ERROR(splice(ends[0], NULL, others[1], NULL, 1, 0), EAGAIN));
    if (kind == 7) WAIT(EXPECT_ERROR(preadv2(ends[0], parts_of(received), PARTS, -1, 0), EAGAIN));
    if (kind == 8) {
        long room;
        WAIT(room = write(ends[1], sent, SIZE));
        EXPECT(room > 0 && room < SIZE, 1);
        WAIT(EXPECT_ERROR(write(ends[1], sent, SIZE), EAGAIN));
        WAIT(EXPECT(recv(ends[0], received, SIZE, MSG_WAITALL), room));
    }
    close_both(ends), close_both(others), close(poller);
}
#define KINDS_OF_WAIT 9

__attribute__((noipa)) void tick(long count) { __asm__ volatile("" : : "r"(count)); }

static void *ticker(void *unused) {
    for (long count = 1;; count++) {
        tick(count), usleep(1000);
        if (!has_children) continue;
        /* The child must not keep a transfer's descriptors open for long. */
        const pid_t child = vfork();
        if (!child) _exit(0);
        waitpid(child, NULL, 0);
    }
    return unused;
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    for (int index = 2; index < argc; index++) {
        has_children |= !strcmp(argv[index], "children");
        is_timed |= !strcmp(argv[index], "timed");
        if (!strcmp(argv[index], "traceable")) prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    }
    for (long index = 0; index < SIZE; index++) sent[index] = rand();
    source_file = must(memfd_create("source", 0));
    EXPECT(write(source_file, sent, SIZE), SIZE);
    sigset_t awaited;
    sigemptyset(&awaited), sigaddset(&awaited, SIGUSR1), sigprocmask(SIG_BLOCK, &awaited, NULL);
    const struct sigaction counting = {.sa_handler = count_signal, .sa_flags = SA_RESTART};
    sigaction(SIGUSR2, &counting, NULL), sigaction(SIGPIPE, &counting, NULL);
    pthread_t thread;
    main_thread = pthread_self();
    sem_init(&job_begins, 0, 0), sem_init(&job_ends, 0, 0);
    pthread_create(&thread, NULL, peer, NULL), pthread_create(&thread, NULL, ticker, NULL);
    puts("ready"), fflush(stdout);

    for (long round = 0; round < atol(argv[1]) || !access("go-on", F_OK); round++) {
        send_all(PIPE, WRITE), send_all(PIPE, WRITEV), send_all(TERMINAL, round % 2 ? WRITE : WRITEV);
        for (enum channel kind = UNIX_SOCKET; kind <= TCP_SOCKET; kind++) {
            for (enum way_to_send way = WRITE; way <= SPLICE; way++) send_all(kind, way);
            receive_all(kind, 0), receive_all(kind, 1);
        }
        exchange_messages();
        read_devices_and_copy_files();
        stay_short();
        wait_with_timeout(round % KINDS_OF_WAIT);
    }
    puts("all whole");
}
