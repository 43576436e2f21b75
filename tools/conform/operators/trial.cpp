#include "conform/operators/trial.hpp"

#include <fmt/core.h>

#include "conform/operators/attributes.hpp"
#include "conform/operators/periods.hpp"

namespace opdock::conform {
namespace {

using schema::Type;

/// As floats: NaN, a large number, a large negative one, and zero.
constexpr std::array<uint8_t, 4> kinds_of_garbage{0xff, 0x7b, 0xfb, 0x00};

int64_t propose_form(const Theme& theme, uint32_t turn, Random& random) {
  const size_t count = theme.forms->all.size();
  const Sizes sizes = theme.recipe->sizes;
  if (!theme.forms->by_rank) return random.below(count);
  if (sizes == Sizes::ones) return static_cast<int64_t>(turn % count);
  if (sizes == Sizes::flat || (sizes == Sizes::length && turn < 131)) return 1;
  if (sizes == Sizes::batches || theme.recipe->layouts == Recipe::Layouts::distant)
    return random.between(2, 3);
  if (sizes == Sizes::deep || sizes == Sizes::vocabulary)
    return random.pick(std::array{1, 2, 2, 3});
  if (sizes >= Sizes::tails) return random.pick(std::array{2, 2, 2, 3, 3, 4});
  if (sizes == Sizes::small && turn % 10 == 9)
    return random.one_in(2) ? static_cast<int64_t>(count) - 1 : random.between(7, 11);
  return random.pick(std::array{1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6});
}

/// A form, and the values of its variables.
std::pair<const schema::Form*, Variables> draw_form(const Theme& theme, uint32_t index,
                                                    Random& random, Draws& draws) {
  const Forms& forms = *theme.forms;
  const schema::Operator& op = theme.entry->schema;
  const auto one_of = [&](const auto& list, const char* name, int64_t proposal) {
    return &list[static_cast<size_t>(draws.take(name, proposal, std::ssize(list) - 1))];
  };
  if (theme.recipe->sizes == Sizes::layer && !forms.layers.empty()) {
    const auto [number, first] = forms.layer_turns[index % forms.layer_turns.size()];
    const Layer& layer = *one_of(forms.layers, "layer", static_cast<int64_t>(number));
    const schema::Form* form = one_of(layer.forms, "form", random.below(layer.forms.size()));
    return {form, draw_layer(*form, op, layer, first, random, draws)};
  }
  const schema::Form* form = one_of(forms.all, "form", propose_form(theme, index, random));
  const int64_t flat_count = theme.recipe->values[0] == Values::every_half ? 65536 : 4096;
  return {form, draw_variables(*form, op, theme.recipe->sizes, index, flat_count, random, draws)};
}

/// The attribute that a form's numbers stand for.
schema::Attribute attribute_of(Type type, const Shape& numbers) {
  switch (type) {
    case Type::string: return std::string(numbers.begin(), numbers.end());
    case Type::ints:
    case Type::axes: return numbers;
    case Type::boolean: return numbers[0] != 0;
    case Type::real: return static_cast<double>(numbers[0]);
    default: return numbers[0];
  }
}

/// Leaves axes of an elementwise operator's input to be broadcast.
void narrow(Shape& shape, const std::string& name, bool is_wanted, Random& random, Draws& draws) {
  const auto rank = static_cast<int64_t>(shape.size());
  const int64_t all = (int64_t{1} << rank) - 1;
  const int64_t ones = draws.take(name + ".ones", is_wanted ? random.between(0, all) : 0, all);
  for (int64_t axis = 0; axis < rank; ++axis) {
    if ((ones >> axis) % 2 != 0) shape[rank - 1 - axis] = 1;
  }
  const int64_t proposal = is_wanted && random.one_in(2) ? random.between(0, rank) : 0;
  shape.erase(shape.begin(), shape.begin() + draws.take(name + ".dropped", proposal, rank));
}

/// How a recipe reaches a region that stands for a kernel. A plan would copy its inputs, so layouts
/// go by eager calls. Some recipes need the kit to call the kernel itself.
Via way_without_kernel(const Recipe& recipe) {
  switch (recipe.twist) {
    case Twist::none: return recipe.layouts >= Recipe::Layouts::each ? Via::call : Via::region;
    case Twist::in_place: return Via::call;
    case Twist::variants:
    case Twist::constants:
    case Twist::bad_index: return Via::region;
    default: return Via::kernel;
  }
}

}  // namespace

/// Draws the layout of one operand after another.
class Trial::LayoutDraws {
 public:
  LayoutDraws(const Recipe& recipe, uint32_t turn, size_t inputs, Random& random, Draws& draws)
      : layouts_(recipe.layouts),
        is_large_(recipe.sizes >= Sizes::deep),
        turn_(turn),
        operands_(inputs + 1),
        random_(random),
        draws_(draws) {}

  Layout next(const std::string& name, Layout last) {
    const size_t proposal = propose(static_cast<size_t>(last));
    ++operand_;
    return draws_.choose(name + ".layout", static_cast<Layout>(proposal),
                         layouts_ == Recipe::Layouts::distant ? Layout::distant_columns : last);
  }

 private:
  size_t propose(size_t last) {
    constexpr auto count = static_cast<size_t>(last_input_layout);
    const size_t round = turn_ / count;
    switch (layouts_) {
      case Recipe::Layouts::dense: return 0;
      case Recipe::Layouts::distant:
        if (turn_ / 2 % operands_ != operand_) return 0;
        return static_cast<size_t>(turn_ % 2 == 0 ? Layout::distant_columns : Layout::distant_rows);
      case Recipe::Layouts::mixed:
        // Models transpose and broadcast their large operands more than anything else.
        if (is_large_ && random_.one_in(operands_ == 2 ? 3 : 5))
          return static_cast<size_t>(Layout::transposed);
        if (is_large_ && last == count && random_.one_in(10))
          return static_cast<size_t>(Layout::broadcast_columns);
        return random_.one_in(3) ? 1 + random_.below(last) : 0;
      case Recipe::Layouts::each:
        if (round > operands_) return random_.below(last + 1);
        return round == 0 || round - 1 == operand_ ? 1 + (turn_ + 3 * operand_) % count % last : 0;
      case Recipe::Layouts::misaligned:
        return turn_ % operands_ == operand_ ? static_cast<size_t>(Layout::offset) : 0;
    }
    return 0;
  }

  Recipe::Layouts layouts_;
  bool is_large_;
  uint32_t turn_;
  /// The output counts too.
  size_t operands_;
  size_t operand_ = 0;
  Random& random_;
  Draws& draws_;
};

std::vector<Values> Theme::values() const {
  std::vector<Values> suited = recipe->values;
  std::erase_if(suited, [&](Values values) {
    return !suits(values, entry->schema, dtype) ||
           (values == Values::tenths && arithmetic.products == Arithmetic::Products::inner);
  });
  return suited;
}

uint32_t Theme::trial_count(bool is_full) const {
  const Via column = stands_alone && via == way_without_kernel(*recipe) ? Via::kernel : via;
  const uint32_t count =
      recipe->trials.at(static_cast<size_t>(column)) * (is_full ? recipe->full_factor : 1);
  if (count != 0 && recipe->sizes >= Sizes::deep && recipe->sizes != Sizes::given) {
    const bool is_layer = recipe->sizes == Sizes::layer && !forms->layers.empty();
    const auto usual_layers =
        std::max<size_t>(std::ranges::count(forms->layers, false, &Layer::is_extra), 2);
    if (column != Via::kernel) return count * (is_layer ? usual_layers : 1);
    if (is_layer && recipe->twist == Twist::streams) return count * usual_layers;
    // A reduction has paths for each axis.
    const uint32_t rounds = !subject->has_few_kernels                       ? 1
                            : entry->schema.rule >= schema::Rule::reduction ? 4
                                                                            : 2;
    if (is_layer) return count * forms->layer_turns.size() * rounds;
    return count * (subject->has_few_kernels ? 3 : 1);
  }
  if (recipe->twist == Twist::rewritten || recipe->twist == Twist::idle) return count;
  if (subject->has_few_kernels && recipe->values[0] == Values::runs) return 4 * count;
  if (recipe->layouts == Recipe::Layouts::distant)
    return count * (subject->has_few_kernels ? 2 : 1);
  if (recipe->twist == Twist::scalar || recipe->values[0] == Values::scaled)
    return count * (subject->has_few_kernels ? 3 : 1);
  if (count == 0 || recipe->sizes == Sizes::length || recipe->sizes >= Sizes::medium ||
      recipe->twist == Twist::launches)
    return count;
  // Forms of their own make calls differ in more ways than a rank does.
  const bool is_rich = !forms->by_rank && forms->all.size() > 2 && recipe->sizes != Sizes::batches;
  const uint32_t choices = recipe->sizes == Sizes::batches ? 1 : choice_count(entry->schema);
  return std::max(count * (is_rich ? 3 : 1), choices * ((count + 3) / 4));
}

Trial::Trial(const Theme& of_theme, uint32_t index, Random random, Draws& draws)
    : theme(&of_theme), entry(theme->entry), dtype(theme->dtype), attributes(op().args.size()) {
  const Recipe& recipe = *theme->recipe;
  if (theme->given) {
    const auto turn = static_cast<uint32_t>(index + random.below(4));
    LayoutDraws layouts(recipe, turn, theme->given->inputs.size(), random, draws);
    take_call(*theme->given, layouts);
    draw_circumstances(layouts, random, draws);
  } else {
    const auto [form, variables] = draw_form(*theme, index, random, draws);
    size_t input_count = 0;
    for (size_t i = 0; i < form->size(); ++i)
      input_count += op().args[i].is_tensor() ? (*form)[i].size() : 0;
    LayoutDraws layouts(recipe, index, input_count, random, draws);
    draw_call(*form, variables, index, layouts, random, draws);
    draw_circumstances(layouts, random, draws);
  }
  if (recipe.sizes >= Sizes::layer) choose_periods(*this);
  draw_values(index, random, draws);
}

void Trial::take_call(const GivenCall& given, LayoutDraws& layouts) {
  attributes = given.attributes;
  for (const auto& [number, shape, is_constant] : given.inputs) {
    const schema::Argument& arg = op().args[number];
    const Layout layout =
        layouts.next(fmt::format("{}[{}]", arg.name, inputs.size()), last_input_layout);
    inputs.push_back(
        {number, Array(arg.dtype.value_or(dtype), shape, layout, Guards::poison), is_constant});
  }
}

void Trial::draw_call(const schema::Form& form, const Variables& variables, uint32_t index,
                      LayoutDraws& layouts, Random& random, Draws& draws) {
  const Recipe& recipe = *theme->recipe;
  const bool is_mixed = recipe.layouts == Recipe::Layouts::mixed;
  const bool broadcasts = op().rule == schema::Rule::elementwise &&
                          std::ranges::count_if(op().args, &schema::Argument::is_tensor) > 1;
  // Mostly the last one, as in x / 2.
  size_t scalar = form.size();
  for (size_t i = 0; recipe.twist == Twist::scalar && i < form.size(); ++i) {
    if (op().args[i].is_tensor() && (scalar == form.size() || !random.one_in(4))) scalar = i;
  }
  const bool has_weights =
      recipe.twist == Twist::constants || (recipe.sizes == Sizes::layer && random.one_in(2));
  for (size_t i = 0; i < form.size(); ++i) {
    const schema::Argument& arg = op().args[i];
    if (!arg.is_tensor() || form[i].empty() || !knows(*theme, arg.since)) continue;
    if (arg.optional &&
        !draws.choose(arg.name, !random.one_in(3) || recipe.twist == Twist::idle, true))
      continue;
    for (size_t part = 0; part < form[i].size(); ++part) {
      const std::string name = arg.name + (part == 0 ? "" : fmt::format("[{}]", part));
      Shape shape = evaluate(form[i][part], variables, name, random, draws);
      if (broadcasts) narrow(shape, name, is_mixed && random.one_in(3), random, draws);
      if (i == scalar && draws.choose(name + ".scalar", true, true)) shape.clear();
      if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; }))
        throw Error(OD_INVALID_ARGUMENT, "a negative extent");
      const Layout layout = layouts.next(name, last_input_layout);
      // The first input is the data, and the others are the weights.
      const bool proposal =
          has_weights && inputs.empty() == (recipe.twist == Twist::constants && random.one_in(5));
      inputs.push_back({i, Array(arg.dtype.value_or(dtype), shape, layout, Guards::poison),
                        draws.choose(name + ".constant", proposal, true)});
    }
  }

  // So that the recipes with few trials do not all start at the same choice.
  const auto turn = static_cast<uint32_t>(index + scramble(raw(dtype), recipe.name) % 1024);
  AttributeDraws others(*theme, turn, inputs.empty() ? Shape() : inputs[0].array.shape, random,
                        draws);
  for (size_t i = 0; i < form.size(); ++i) {
    const schema::Argument& arg = op().args[i];
    if (arg.is_tensor()) continue;
    attributes[i] =
        form[i].empty() || !knows(*theme, arg.since)
            ? others.draw(i)
            : attribute_of(arg.type, evaluate(form[i][0], variables, arg.name, random, draws));
  }
}

void Trial::draw_circumstances(LayoutDraws& layouts, Random& random, Draws& draws) {
  const Recipe& recipe = *theme->recipe;
  const bool is_mostly_dense = recipe.layouts <= Recipe::Layouts::mixed;
  const bool is_in_place = recipe.twist == Twist::in_place ||
                           (recipe.twist == Twist::none && recipe.sizes >= Sizes::large &&
                            op().rule == schema::Rule::elementwise && random.one_in(3));
  const Target proposal = is_in_place ? Target::in_place
                          : recipe.twist != Twist::tight && random.one_in(is_mostly_dense ? 2 : 6)
                              ? Target::free
                              : Target::given;
  target = draws.choose("output", proposal, Target::in_place);
  if (target == Target::given) output_layout = layouts.next("output", last_output_layout);
  garbage = std::byte{kinds_of_garbage.at(
      draws.take("output.garbage", random.pick(std::array{0, 0, 0, 1, 1, 2, 2, 3}), 3))};
  placement = draws.choose("placement",
                           recipe.twist == Twist::tight ? Placement::tight
                           : recipe.twist == Twist::far ? Placement::far
                                                        : Placement::guarded,
                           recipe.twist == Twist::far ? Placement::far : Placement::tight);
  // Three threads divide few sizes evenly.
  const bool is_threaded =
      recipe.twist < Twist::shared && !random.one_in(recipe.sizes >= Sizes::large ? 8 : 2);
  threads = draws.choose("threads", is_threaded, true) ? 3 : 1;
  synchronizes = draws.choose("synchronize", random.one_in(2), true);
  has_bad_index = draws.choose("bad index", recipe.twist == Twist::bad_index, true);
}

void Trial::draw_values(uint32_t index, Random& random, Draws& draws) {
  using Products = Arithmetic::Products;
  const std::vector<Values> suited = theme->values();
  // Such a case has too few trials to take them all in turn.
  const bool is_random =
      theme->recipe->sizes == Sizes::layer || theme->recipe->sizes == Sizes::tails;
  const auto turn = is_random ? random.below(suited.size()) : index;
  source = {draws.choose("values", suited[turn % suited.size()], Values::every_half),
            static_cast<uint64_t>(draws.take("values.seed", random.below(1 << 20) * 5 + index % 5)),
            static_cast<uint64_t>(draws.take("values.start", 0))};
  const Products products = theme->arithmetic.products;
  const od_device_info& device = theme->subject->device.info();
  // Factors that the device does not round leave no room for a bug to hide in.
  if (products == Products::of_inputs && factor_error(device, dtype) != 0 &&
      !draws.choose("long factors", random.one_in(4), true))
    input_bits = device.product_bits;
  fill_inputs();
}

void Trial::fill_inputs() {
  const auto axis_arg = std::ranges::find(op().args, Type::axis, &schema::Argument::type);
  // Whether such an operator meets a denormal or its zero may depend on the order of its steps.
  const bool avoids_denormals =
      op().rule != schema::Rule::elementwise && !theme->arithmetic.only_moves;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const schema::Argument& arg = op().args[inputs[i].arg];
    Array& array = inputs[i].array;
    if (!arg.tests.indexes) {
      std::optional<Array> period;
      if (inputs[i].period != array.shape)
        period.emplace(array.dtype, inputs[i].period, Layout::dense, Guards::poison);
      Array& drawn = period ? *period : array;
      ValueSource own = source;
      if (theme->recipe->twist == Twist::scalar && array.shape.empty()) {
        own.values = source.seed / 5 % 3 == 0 ? Values::scaled : Values::paired_specials;
        own.start = source.seed / 15;
      }
      own.fill(drawn, op(), arg, i);
      if (input_bits != 0) round_to_bits(drawn, input_bits);
      if (flushes(theme->subject->device.info(), array.dtype)) {
        if (avoids_denormals) flush_denormals(drawn);
        // These go by the sign of a remainder, which for tiny operands is a denormal.
        if (is_among(op().name, "floor_div floor_mod"))
          flush_denormals(drawn, 1 / precision_of(array.dtype).epsilon);
      }
      if (period)
        array.set_elements(tiled(drawn.elements(), size_of(array.dtype), drawn.shape, array.shape));
      continue;
    }
    const Shape& shape = std::ranges::find(inputs, *arg.tests.indexes, &Input::arg)->array.shape;
    int64_t axis = axis_arg == op().args.end()
                       ? 0
                       : std::get<int64_t>(attributes[axis_arg - op().args.begin()]);
    if (axis < 0) axis += std::ssize(shape);
    source.fill_indices(array, axis >= 0 && axis < std::ssize(shape) ? shape[axis] : 0,
                        has_bad_index);
  }
}

bool Trial::has_stated_dtypes() const {
  return theme->subject->computes_in(dtype) &&
         std::ranges::all_of(attributes, [&](const schema::Attribute& attribute) {
           const DType* other = std::get_if<DType>(&attribute);
           return other == nullptr || theme->subject->computes_in(*other);
         });
}

Trial Trial::reseeded(uint64_t step) const {
  Trial other = *this;
  other.source.seed += step;
  other.source.start += step;
  other.fill_inputs();
  return other;
}

std::vector<Value> Trial::arguments(const std::vector<Tensor>& tensors) const {
  std::vector<Value> args;
  for (size_t i = 0; i < attributes.size(); ++i) {
    std::vector<Tensor> own;
    for (size_t input = 0; input < inputs.size(); ++input) {
      if (inputs[input].arg == i) own.push_back(tensors[input]);
    }
    args.push_back(own.empty()                         ? tools::value_of(attributes[i])
                   : op().args[i].type == Type::tensor ? Value(own[0])
                                                       : Value(own));
  }
  return args;
}

Array Trial::blank_output(DType output_dtype, const Shape& shape, const Shape* strides) const {
  Array array = strides != nullptr ? Array(output_dtype, shape, *strides, Guards::pattern)
                                   : Array(output_dtype, shape, output_layout, Guards::pattern);
  // The core takes no other bytes for a bool.
  const std::byte mask{output_dtype == DType::boolean && theme->via != Via::kernel ? uint8_t{1}
                                                                                   : uint8_t{0xff}};
  array.set_elements(
      Bytes(static_cast<size_t>(array.count()) * size_of(output_dtype), garbage & mask));
  return array;
}

std::optional<size_t> Trial::overwritten_input(DType output_dtype, Ints shape) const {
  // Successive seeds start at different inputs.
  for (size_t step = 0; step < inputs.size() && target == Target::in_place; ++step) {
    const size_t i = (step + source.seed) % inputs.size();
    const Array& array = inputs[i].array;
    if (array.dtype == output_dtype && shape == array.shape && !array.is_broadcast() &&
        !inputs[i].is_constant)
      return i;
  }
  return std::nullopt;
}

std::vector<std::string> Trial::describe() const {
  std::vector<std::string> lines;
  for (size_t i = 0; i < attributes.size(); ++i) {
    const schema::Argument& arg = op().args[i];
    if (!arg.is_tensor()) lines.push_back(arg.name + " = " + text_of(attributes[i], arg));
    for (const auto& [own, array, is_constant, period] : inputs) {
      if (own != i) continue;
      lines.push_back(fmt::format("{}: {}{} = {}", arg.name, is_constant ? "constant " : "",
                                  array.text(), elements_text(array.elements(), array.dtype)));
    }
  }
  if (target == Target::in_place)
    lines.emplace_back("the output is one of the inputs, if one fits");
  if (placement == Placement::tight) lines.emplace_back("each operand ends with its allocation");
  if (placement == Placement::far) lines.emplace_back("each operand's offset is 2^31 or more");
  if (threads != 1) lines.push_back(fmt::format("on {} threads", threads));
  return lines;
}

}  // namespace opdock::conform
