// The operators suite: a case for each operator, dtype, way of calling and recipe.
#include "conform/operators/attributes.hpp"
#include "conform/operators/calls.hpp"
#include "conform/suites/suites.hpp"

namespace opdock::conform {
namespace {

/// A trial that the operator's rule accepts, with its answer.
struct Drawn {
  Drawn(const Subject& subject, const Theme& theme, uint32_t index, uint64_t seed,
        std::optional<std::vector<Draw>> fixed)
      : draws(std::move(fixed)),
        trial(theme, index, Random(seed), draws),
        oracle(trial, subject.reference) {}

  Draws draws;
  Trial trial;
  Oracle oracle;
};

class CaseRunner {
 public:
  CaseRunner(const Subject& subject, const Theme& theme, CaseRun& run)
      : subject_(subject), theme_(theme), run_(run), seed_(scramble(run.seed, run.result.id)) {}

  void run() {
    if (run_.replay) {
      run_trial(run_.replay->trial);
    } else {
      // A kernel that declines all of a few trials gets more.
      constexpr uint32_t most_tries = 13;
      const uint32_t count = theme_.trial_count(run_.is_full);
      const auto has_only_declined = [&] {
        return run_.result.trials == 0 && !run_.result.declines.empty();
      };
      for (uint32_t index = 0; index < count || (index < most_tries && has_only_declined());
           ++index) {
        run_.begin_trial(index);
        run_trial(index);
      }
    }
    Result& result = run_.result;
    if (result.trials == 0 && !result.declines.empty())
      throw Skip("the kernel declined every call: " + result.declines.begin()->first);
    if (lacks_oracle_ && (result.trials != 0 || theme_.kernel == nullptr))
      throw Skip(
          "no decomposition takes this call, so its values have nothing to be compared with");
    if (result.trials == 0) result.outcome = Outcome::absent;
  }

 private:
  std::unique_ptr<Drawn> attempt(uint32_t index, uint64_t seed,
                                 std::optional<std::vector<Draw>> fixed = {}) const {
    try {
      return std::make_unique<Drawn>(subject_, theme_, index, seed, std::move(fixed));
    } catch (const Error& error) {
      if (error.code() != OD_INVALID_ARGUMENT) throw;
      return nullptr;
    }
  }

  std::unique_ptr<Drawn> draw_afresh(uint32_t index) const {
    constexpr uint64_t most_attempts = 16;
    std::unique_ptr<Drawn> drawn;
    for (uint64_t i = 0; i < most_attempts && !drawn; ++i)
      drawn = attempt(index, scramble(seed_ + index * most_attempts + i));
    return drawn;
  }

  /// The first trial of its group, with one draw changed. Extents come last, since hardly any key
  /// lacks those.
  std::unique_ptr<Drawn> draw_variant(uint32_t index) const {
    constexpr uint32_t group = 10;
    std::unique_ptr<Drawn> base = draw_afresh(index / group * group);
    if (!base || index % group == 0) return base;
    std::vector<Draw> draws = base->draws.made();
    const auto values = std::ranges::find(draws, "output.garbage", &Draw::name);
    uint32_t passed = 0;
    for (auto draw = std::make_reverse_iterator(values); draw != draws.rend(); ++draw) {
      const int64_t kept = draw->value;
      const bool is_layout = draw->name.ends_with(".layout");
      draw->value = is_layout
                        ? (kept == 0 ? static_cast<int64_t>(Layout::transposed) : 0)
                        : (kept > draw->simplest ? draw->simplest : kept + 1 + index / group % 3);
      const bool matters = !draw->name.starts_with("output") && !draw->name.ends_with(".constant");
      if (matters && ++passed >= index % group) {
        if (auto variant = attempt(index, 0, draws)) return variant;
      }
      draw->value = kept;
    }
    return nullptr;
  }

  void run_trial(uint32_t index) {
    const std::unique_ptr<Drawn> drawn =
        run_.replay && run_.replay->draws         ? attempt(index, 0, run_.replay->draws)
        : theme_.recipe->twist == Twist::variants ? draw_variant(index)
                                                  : draw_afresh(index);
    if (!drawn) return;
    if (run_.replay) run_.announce(drawn->draws.made(), drawn->trial.describe());
    lacks_oracle_ |= drawn->oracle.answer() == Oracle::Answer::unknown;
    try {
      (theme_.kernel != nullptr ? call_kernel : call_through_core)(subject_, theme_, drawn->trial,
                                                                   drawn->oracle, run_.result);
    } catch (...) {
      run_.result.details = drawn->trial.describe();
      throw;
    }
  }

  const Subject& subject_;
  const Theme& theme_;
  CaseRun& run_;
  uint64_t seed_;
  bool lacks_oracle_ = false;
};

bool applies(const Theme& theme) {
  const schema::Operator& op = theme.entry->schema;
  const auto has_indices = [](const schema::Argument& arg) {
    return arg.tests.indexes.has_value();
  };
  const Twist twist = theme.recipe->twist;
  if (twist == Twist::bad_index && std::ranges::none_of(op.args, has_indices)) return false;
  if (twist == Twist::in_place && op.rule != schema::Rule::elementwise && theme.via == Via::kernel)
    return false;
  const bool could_pack = theme.kernel != nullptr && theme.kernel->pack != nullptr &&
                          (op.rule == schema::Rule::custom || !op.domain().empty());
  if (twist == Twist::constants && theme.recipe->layouts == Recipe::Layouts::each && !could_pack)
    return false;
  return theme.trial_count(false) != 0 && !theme.values().empty();
}

/// f32, or else the widest.
DType main_dtype(const std::vector<DType>& dtypes) {
  return std::ranges::count(dtypes, DType::f32) != 0 ? DType::f32
                                                     : std::ranges::max(dtypes, {}, size_of);
}

void add_cases(const Subject& subject, Theme theme, const std::shared_ptr<const Forms>& forms,
               const std::string& via, const std::vector<DType>& dtypes, Cases& cases) {
  const std::string& op = theme.entry->schema.name;
  const bool has_kernel = std::ranges::any_of(
      subject.kernels, [&](const od_kernel& kernel) { return op == kernel.operator_name; });
  for (const DType dtype : dtypes) {
    for (const Recipe& recipe : recipes()) {
      theme.dtype = dtype;
      theme.stands_alone = !has_kernel && theme.entry->schema.kind != schema::Kind::view &&
                           subject.can_claim(op, dtype);
      theme.recipe = &recipe;
      const bool is_main = dtype == main_dtype(dtypes);
      if (!applies(theme) || (!is_main && recipe.dtypes == Recipe::DTypes::main)) continue;
      const bool is_quick = is_main || recipe.dtypes == Recipe::DTypes::all;
      cases.push_back({fmt::format("{}/{}/{}/{}", op, name_of(dtype), via, recipe.name),
                       "operators",
                       [&subject, theme, forms, is_quick](CaseRun& run) {
                         if (is_quick || run.is_full) return CaseRunner(subject, theme, run).run();
                         run.result.outcome = Outcome::absent;
                       },
                       op, std::string(name_of(dtype))});
    }
  }
}

}  // namespace

void add_operator_cases(const Subject& subject, Cases& cases) {
  for (const od_kernel& kernel : subject.kernels) {
    if (subject.find(kernel.operator_name) != nullptr) continue;
    cases.push_back(
        {fmt::format("{}/kernel", kernel.operator_name), "operators", [](CaseRun&) {
           throw Skip(
               "this kit has no such operator; if another plugin brings it, name that with --with");
         }});
  }
  for (const Entry& entry : subject.entries) {
    const schema::Operator& op = entry.schema;
    if (!subject.has_device && op.domain().empty()) continue;
    const auto forms = std::make_shared<const Forms>(op);
    Theme theme{.entry = &entry, .forms = forms.get(), .via = Via::kernel};
    int number = 0;
    for (const od_kernel& kernel : subject.kernels) {
      if (op.name != kernel.operator_name || op.kind == schema::Kind::view || !subject.has_device)
        continue;
      std::vector<DType> dtypes = op.dtypes;
      std::erase_if(dtypes, [&](DType dtype) {
        return std::count(kernel.dtypes, kernel.dtypes + kernel.dtype_count, raw(dtype)) == 0;
      });
      theme.kernel = &kernel;
      add_cases(subject, theme, forms, ++number == 1 ? "kernel" : fmt::format("kernel{}", number),
                dtypes, cases);
    }
    theme.kernel = nullptr;
    theme.via = Via::call;
    add_cases(subject, theme, forms, "call", op.dtypes, cases);
    theme.via = Via::plan;
    add_cases(subject, theme, forms, "plan", op.dtypes, cases);
    std::vector<DType> claimable = op.dtypes;
    std::erase_if(claimable, [&](DType dtype) { return !subject.can_claim(op.name, dtype); });
    theme.via = Via::region;
    add_cases(subject, theme, forms, "region", claimable, cases);
  }
}

}  // namespace opdock::conform
