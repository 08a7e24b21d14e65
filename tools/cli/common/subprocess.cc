#include "tools/cli/common/subprocess.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <iostream>
#include <memory>
#include <system_error>

#include "tenon/types.hpp"
#include "tools/cli/common/files.h"

namespace tenon::cli {

bool Execute(Command command, const std::filesystem::path& log) {
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (!log.empty()) {
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0666);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  }
  std::cout << std::flush;
  pid_t child = 0;
  const int error = posix_spawnp(&child, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    Fail(TENON_FILE_ERROR, "cannot run ", command[0], ": ", std::generic_category().message(error));
  }
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

std::string InChildProcess(const std::function<std::string()>& work, int seconds) {
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::tmpfile(), std::fclose);
  std::cout << std::flush;
  const pid_t child = file ? fork() : -1;
  if (child < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  if (child == 0) {
    const rlimit no_core = {};
    setrlimit(RLIMIT_CORE, &no_core);
    alarm(seconds);
    [&]() noexcept { std::fputs(work().c_str(), file.get()); }();
    _exit(std::fflush(nullptr));
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status)) {
    if (WTERMSIG(status) == SIGALRM) {
      Fail(TENON_PROVIDER_ERROR, "it hung for ", seconds, " seconds");
    }
    Fail(TENON_PROVIDER_ERROR, "it crashed: ", strsignal(WTERMSIG(status)));
  }
  std::string result = ReadFile(Text("/proc/self/fd/", fileno(file.get())));
  if (status != 0 || result.empty()) Fail(TENON_PROVIDER_ERROR, "it exited the process");
  return result;
}

}  // namespace tenon::cli
