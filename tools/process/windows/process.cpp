#include "process/process.hpp"

#include <fmt/core.h>

#include <array>
#include <atomic>
#include <opdock/error.hpp>
#include <system_error>

#include "process/program.hpp"
#include "process/shell_word.hpp"
#include "process/windows/handle.hpp"
#include "system/unicode.hpp"

namespace opdock::tools {
namespace {

void check(bool succeeded, std::string_view action) {
  if (succeeded) return;
  const std::string cause = std::system_category().message(static_cast<int>(GetLastError()));
  throw Error(OD_INTERNAL, fmt::format("cannot {}: {}", action, cause));
}

OwnedHandle own(HANDLE handle, std::string_view action) {
  check(handle != nullptr && handle != INVALID_HANDLE_VALUE, action);
  return OwnedHandle(handle);
}

std::wstring wide(std::string_view text) { return core::from_utf8(text).native(); }

std::wstring unique_name() {
  static std::atomic<uint32_t> count = 0;
  return wide(fmt::format("opdock-{}-{}", GetCurrentProcessId(), ++count));
}

OwnedHandle open_file(const std::wstring& name, DWORD access, DWORD creation, DWORD flags = 0) {
  constexpr DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  return own(CreateFileW(name.c_str(), access, sharing, nullptr, creation, flags, nullptr),
             "open " + core::to_utf8(name));
}

struct Pipe {
  Pipe() {
    constexpr DWORD mode =
        PIPE_ACCESS_INBOUND | FILE_FLAG_OVERLAPPED | FILE_FLAG_FIRST_PIPE_INSTANCE;
    constexpr DWORD room = 1 << 18;
    const std::wstring name = LR"(\\.\pipe\)" + unique_name();
    reading = own(CreateNamedPipeW(name.c_str(), mode, PIPE_TYPE_BYTE | PIPE_REJECT_REMOTE_CLIENTS,
                                   1, room, room, 0, nullptr),
                  "make a channel");
    writing = open_file(name, GENERIC_WRITE, OPEN_EXISTING);
  }

  OwnedHandle reading;
  OwnedHandle writing;
};

Channel::Handle number_of(HANDLE handle) { return reinterpret_cast<Channel::Handle>(handle); }

/// As CreateProcess takes it: sorted by name, whatever the letter case, with a zero after each.
std::wstring environment_with(const std::map<std::string, std::string>& added) {
  const auto is_less = [](const std::wstring& a, const std::wstring& b) {
    return CompareStringOrdinal(a.c_str(), -1, b.c_str(), -1, TRUE) == CSTR_LESS_THAN;
  };
  std::map<std::wstring, std::wstring, decltype(is_less)> variables(is_less);
  for (const auto& [name, value] : added) variables[wide(name)] = wide(name + "=" + value);
  const auto free_strings = [](wchar_t* strings) { FreeEnvironmentStringsW(strings); };
  const std::unique_ptr<wchar_t, decltype(free_strings)> present(GetEnvironmentStringsW());
  check(present != nullptr, "read the environment");
  for (const wchar_t* next = present.get(); *next != L'\0';) {
    const std::wstring entry = next;
    // The working directory of each drive has a name that starts with '='.
    variables.emplace(entry.substr(0, entry.find(L'=', 1)), entry);
    next += entry.size() + 1;
  }
  std::wstring block;
  for (const auto& [name, entry] : variables) block.append(entry).push_back(L'\0');
  return block;
}

/// Lets a child inherit these handles, and not those that other threads mean for other children.
class Inheritance {
 public:
  explicit Inheritance(const std::array<HANDLE, 4>& handles) : handles_(handles) {
    for (const HANDLE handle : handles_)
      SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    SIZE_T size = 0;
    InitializeProcThreadAttributeList(nullptr, 1, 0, &size);
    bytes_.resize(size);
    check(InitializeProcThreadAttributeList(list(), 1, 0, &size) &&
              UpdateProcThreadAttribute(list(), 0, PROC_THREAD_ATTRIBUTE_HANDLE_LIST,
                                        handles_.data(), sizeof(handles_), nullptr, nullptr),
          "pass handles to a process");
  }
  Inheritance(const Inheritance&) = delete;
  Inheritance& operator=(const Inheritance&) = delete;
  ~Inheritance() { DeleteProcThreadAttributeList(list()); }

  LPPROC_THREAD_ATTRIBUTE_LIST list() {
    return reinterpret_cast<LPPROC_THREAD_ATTRIBUTE_LIST>(bytes_.data());
  }

 private:
  std::array<HANDLE, 4> handles_;
  std::vector<std::byte> bytes_;
};

/// Its processes die when its handle is closed, as it is when this process dies.
OwnedHandle make_job() {
  OwnedHandle job = own(CreateJobObjectW(nullptr, nullptr), "make a job");
  JOBOBJECT_EXTENDED_LIMIT_INFORMATION limits{};
  limits.BasicLimitInformation.LimitFlags =
      JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION;
  check(SetInformationJobObject(job.get(), JobObjectExtendedLimitInformation, &limits,
                                sizeof(limits)),
        "set up a job");
  return job;
}

/// A process that an exception ends has the exception's code as its status.
std::string describe_ending(DWORD status) {
  constexpr std::pair<DWORD, const char*> crashes[] = {
      {STATUS_FATAL_APP_EXIT, "Aborted"},
      {STATUS_STACK_BUFFER_OVERRUN, "Aborted"},
      {STATUS_ACCESS_VIOLATION, "Access violation"},
      {STATUS_STACK_OVERFLOW, "Stack overflow"},
      {STATUS_ILLEGAL_INSTRUCTION, "Illegal instruction"},
      {STATUS_INTEGER_DIVIDE_BY_ZERO, "Integer division by zero"},
      {STATUS_INTEGER_OVERFLOW, "Integer overflow"}};
  for (const auto& [code, name] : crashes) {
    if (status == code) return fmt::format("crashed ({})", name);
  }
  if (status >> 28 == 0x8 || status >> 28 == 0xc || status >> 28 == 0xe)
    return fmt::format("crashed (exception {:#010x})", status);
  return status == 0 ? "" : fmt::format("exited with status {}", static_cast<int32_t>(status));
}

class WindowsProcess final : public Process {
 public:
  WindowsProcess(const std::vector<std::string>& arguments,
                 std::map<std::string, std::string> environment)
      : job_(make_job()) {
    const std::wstring output_name = std::filesystem::temp_directory_path() / unique_name();
    output_ = open_file(output_name, GENERIC_READ, CREATE_ALWAYS,
                        FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE);
    const OwnedHandle printing = open_file(output_name, GENERIC_WRITE, OPEN_EXISTING);
    const OwnedHandle nothing = open_file(L"NUL", GENERIC_READ, OPEN_EXISTING);
    Pipe down;
    Pipe up;
    channel_ = std::make_unique<Channel>(number_of(up.reading.release()),
                                         number_of(down.writing.release()));
    environment[channel_variable] =
        fmt::format("{} {}", number_of(down.reading.get()), number_of(up.writing.get()));

    Inheritance inheritance({nothing.get(), printing.get(), down.reading.get(), up.writing.get()});
    STARTUPINFOEXW startup{};
    startup.StartupInfo.cb = sizeof(startup);
    startup.StartupInfo.dwFlags = STARTF_USESTDHANDLES;
    startup.StartupInfo.hStdInput = nothing.get();
    startup.StartupInfo.hStdOutput = startup.StartupInfo.hStdError = printing.get();
    startup.lpAttributeList = inheritance.list();
    start_in_job(arguments, environment_with(environment), startup);
  }
  ~WindowsProcess() override { kill(); }

  Channel& channel() override { return *channel_; }

  std::optional<std::string> ending() override {
    if (WaitForSingleObject(process_.get(), 0) != WAIT_OBJECT_0) return std::nullopt;
    DWORD status = 0;
    GetExitCodeProcess(process_.get(), &status);
    return describe_ending(status);
  }

  void kill() override {
    TerminateJobObject(job_.get(), 1);
    WaitForSingleObject(process_.get(), static_cast<DWORD>(longest_death.count()));
  }

  uint64_t output_size() const override {
    LARGE_INTEGER size{};
    GetFileSizeEx(output_.get(), &size);
    return static_cast<uint64_t>(size.QuadPart);
  }

  size_t read_output(uint64_t start, std::span<char> target) const override {
    OVERLAPPED place{};
    place.Offset = static_cast<DWORD>(start);
    place.OffsetHigh = static_cast<DWORD>(start >> 32);
    DWORD count = 0;
    ReadFile(output_.get(), target.data(), static_cast<DWORD>(target.size()), &count, &place);
    return count;
  }

 private:
  void start_in_job(const std::vector<std::string>& arguments, std::wstring variables,
                    STARTUPINFOEXW& startup) {
    const std::string program = core::to_utf8(program_file());
    std::string words = shell_word(program);
    for (const std::string& argument : arguments) words += " " + shell_word(argument);
    // Suspended, so that nothing that it starts can escape the job.
    constexpr DWORD flags = CREATE_SUSPENDED | DETACHED_PROCESS | CREATE_UNICODE_ENVIRONMENT |
                            EXTENDED_STARTUPINFO_PRESENT;
    PROCESS_INFORMATION started{};
    check(CreateProcessW(wide(program).c_str(), wide(words).data(), nullptr, nullptr, TRUE, flags,
                         variables.data(), nullptr, &startup.StartupInfo, &started),
          "start " + program);
    process_.reset(started.hProcess);
    const OwnedHandle thread(started.hThread);
    try {
      check(AssignProcessToJobObject(job_.get(), process_.get()), "put a process into a job");
    } catch (const Error&) {
      TerminateProcess(process_.get(), 1);
      throw;
    }
    ResumeThread(thread.get());
  }

  OwnedHandle job_;
  OwnedHandle output_;
  OwnedHandle process_;
  std::unique_ptr<Channel> channel_;
};

}  // namespace

std::unique_ptr<Process> Process::start(std::vector<std::string> arguments,
                                        const std::map<std::string, std::string>& environment) {
  return std::make_unique<WindowsProcess>(arguments, environment);
}

}  // namespace opdock::tools
