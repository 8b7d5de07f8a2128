#include "cli/command_line.h"

#include <CLI/CLI.hpp>

#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"

#include "runtime/base/log.h"

namespace temper {
namespace {

CLI::IsMember OneOf(std::span<const std::string_view> choices) {
  return CLI::IsMember(std::vector<std::string>(choices.begin(), choices.end()));
}

// Gives --verbose to the commands that run a model in this process.
void AddVerboseFlag(CLI::App& subcommand) {
  const std::string& name = subcommand.get_name();
  if (name != "run" && name != "check" && name != "bench" && name != "train" && name != "serve")
    return;
  const auto log_to_stderr = [] {
    absl::InitializeLog();
    absl::SetStderrThreshold(absl::LogSeverity::kWarning);
    SetVerboseLogging(true);
  };
  subcommand.add_flag_callback("--verbose", log_to_stderr,
                               "Say why a node runs on a slow kernel, or leaves the GPU");
}

}  // namespace

void Flags::Required(const std::string& name, std::string& value, const std::string& help) {
  app_.add_option(name, value, help)->required();
}

void Flags::Required(const std::string& name, std::vector<std::string>& values,
                     const std::string& help) {
  app_.add_option(name, values, help)->required();
}

void Flags::CommandLine(const std::string& name, std::vector<std::string>& words,
                        const std::string& help) {
  app_.add_option(name, words, help);
  command_line_ = &words;
}

void Flags::Text(const std::string& name, std::string& value, const std::string& help) {
  app_.add_option(name, value, help)->capture_default_str();
}

void Flags::Switch(const std::string& name, bool& value, const std::string& help) {
  app_.add_flag(name, value, help);
}

void Flags::Repeated(const std::string& name, std::vector<std::string>& values,
                     const std::string& help) {
  app_.add_option(name, values, help)->allow_extra_args(false);
}

void Flags::Choice(const std::string& name, std::string& value,
                   std::span<const std::string_view> choices, const std::string& help) {
  app_.add_option(name, value, help)->check(OneOf(choices))->capture_default_str();
}

void Flags::Choices(const std::string& name, std::vector<std::string>& values,
                    std::span<const std::string_view> choices, const std::string& help) {
  app_.add_option(name, values, help)->check(OneOf(choices));
}

void Flags::Integer(const std::string& name, int64_t& value, int64_t min, int64_t max,
                    const std::string& help) {
  app_.add_option(name, value, help)
      ->check(CLI::Range(min, max).description(""))
      ->capture_default_str();
}

void Flags::Number(const std::string& name, double& value, const std::string& help) {
  app_.add_option(name, value, help)->capture_default_str();
}

void Flags::Real(const std::string& name, double& value, const std::string& help) {
  app_.add_option(name, value, help)
      ->check(CLI::Validator(
          [](const std::string& text) {
            double number = 0;
            return absl::SimpleAtod(text, &number) && number >= 0
                       ? ""
                       : "expected a number that is not negative";
          },
          ""))
      ->capture_default_str();
}

void Flags::Time(const std::string& name, absl::Duration& value, const std::string& help) {
  const auto parse = [name, &value](const std::string& text) {
    const bool parsed =
        absl::ParseDuration(text, &value) || absl::ParseDuration(text + "s", &value);
    if (!parsed || value < absl::Seconds(1) || value > absl::Hours(24 * 365))
      throw CLI::ValidationError(absl::StrCat(
          name, " is '", text, "'; expected from a second to a year, such as 90s, 20m or 1h30m"));
  };
  app_.add_option_function<std::string>(name, parse, help)
      ->type_name("TIME")
      ->default_str(value == absl::ZeroDuration() ? "" : absl::FormatDuration(value));
}

void Flags::Size(const std::string& name, uint64_t& bytes, const std::string& help) {
  app_.add_option(name, bytes, help)
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false).description(""))
      ->type_name("SIZE");
}

void Flags::NoteIfGiven(const std::string& name, bool& is_given) {
  app_.get_option(name)->each([&is_given](const std::string& /*value*/) { is_given = true; });
}

Selection ParseCommandLine(int argc, char** argv,
                           std::span<const std::unique_ptr<Command>> commands) {
  CLI::App app("An ONNX runtime, and the fuzzing harness that tries to break it.", "temper");
  app.set_version_flag("--version", "temper " TEMPER_VERSION);
  app.footer(
      "Exit status: 0 clean, 1 a finding or mismatch, 2 bad usage or input, 3 the harness could "
      "not run, 128 + N `train` was stopped by signal N.\n\nExample:\n  temper fuzz --time 5m");
  app.require_subcommand(0, 1);
  Selection selection;
  std::vector<std::string>* other_command_line = nullptr;
  for (const std::unique_ptr<Command>& command : commands) {
    const Command::Help help = command->help();
    CLI::App& subcommand = *app.add_subcommand(std::string(help.name), std::string(help.summary));
    subcommand.footer(absl::StrCat("Example:\n  ", help.example));
    Flags flags(subcommand);
    command->Declare(flags);
    if (argc > 1 && argv[1] == help.name) other_command_line = flags.command_line();
    subcommand.add_flag("--json", selection.json, "Print one JSON document instead of text");
    AddVerboseFlag(subcommand);
    subcommand.callback([&] { selection.command = command.get(); });
  }
  // CLI11 would split a word such as "[a,b]", so it does not get another program's arguments.
  char** const end = argv + argc;
  if (other_command_line != nullptr)
    argc = static_cast<int>(std::find(argv, end, std::string_view("--")) - argv);
  try {
    app.parse(argc, argv);
    if (argv + argc != end) {
      if (!other_command_line->empty()) throw CLI::ExtrasError(*other_command_line);
      other_command_line->assign(argv + argc + 1, end);
    }
    if (selection.command == nullptr)
      selection.usage = Invalid("a command is missing\n", app.help());
  } catch (const CLI::ParseError& error) {
    selection = {.json = std::find(argv, argv + argc, std::string_view("--json")) != argv + argc};
    if (error.get_exit_code() == 0) {
      app.exit(error);
    } else if (argc > 1 && argv[1][0] != '-' && app.get_subcommands().empty()) {
      selection.usage = Invalid("there is no subcommand '", argv[1], "'; see --help");
    } else {
      // The caller prints the program's name, with which some of CLI11's messages begin.
      selection.usage = Invalid(absl::StripPrefix(error.what(), "temper: "), "; see --help");
    }
  }
  return selection;
}

}  // namespace temper
