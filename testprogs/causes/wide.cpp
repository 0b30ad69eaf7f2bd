// Has a great deal of debug info, and does next to nothing.
#include <future>
#include <regex>
#include <unistd.h>

int main(int argc, char **argv) { return usleep(100000) + std::regex_match(argv[argc - 1], std::regex("none")); }
