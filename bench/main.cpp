#include "bench/program.hpp"

int main(int argc, char** argv) {
  return static_cast<int>(gemmscope::run_program(std::vector<std::string>(argv + 1, argv + argc)));
}
