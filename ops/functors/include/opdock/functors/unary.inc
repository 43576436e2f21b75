// The functors of unary.json. See Note [Functors].

struct Neg {
  template <class V>
  OPDOCK_FUNCTOR V operator()(V x) const {
    return -x;
  }
};

struct Abs {
  template <class V>
  OPDOCK_FUNCTOR V operator()(V x) const {
    return abs(x);
  }
};

struct Exp {
  template <class V>
  OPDOCK_FUNCTOR V operator()(V x) const {
    return exp(x);
  }
};

struct Log {
  template <class V>
  OPDOCK_FUNCTOR V operator()(V x) const {
    return log(x);
  }
};

struct Sqrt {
  template <class V>
  OPDOCK_FUNCTOR V operator()(V x) const {
    return sqrt(x);
  }
};

struct Erf {
  template <class V>
  OPDOCK_FUNCTOR V operator()(V x) const {
    return erf(x);
  }
};

struct Tanh {
  template <class V>
  OPDOCK_FUNCTOR V operator()(V x) const {
    return tanh(x);
  }
};

struct Sigmoid {
  template <class V>
  OPDOCK_FUNCTOR V operator()(V x) const {
    // exp(-x) would overflow while the result is still a denormal.
    const V decay = exp(-abs(x));
    return select(x < V(0), decay, V(1)) / (V(1) + decay);
  }
};

struct Relu {
  template <class V>
  OPDOCK_FUNCTOR V operator()(V x) const {
    return max(x, V(0));
  }
};

template <class V>
OPDOCK_FUNCTOR V normal_distribution(V x) {
  constexpr double root_of_half = 0.7071067811865476;
  return V(0.5) * (V(1) + erf(V(root_of_half) * x));
}

template <class V>
OPDOCK_FUNCTOR V normal_distribution_by_tanh(V x) {
  constexpr double root_of_two_over_pi = 0.7978845608028654;
  return V(0.5) * (V(1) + tanh(V(root_of_two_over_pi) * x * (V(1) + V(0.044715) * x * x)));
}

/// A vocabulary may overload the two functions above with something faster.
struct Gelu {
  GeluApproximation approximation;

  template <class V>
  OPDOCK_FUNCTOR V operator()(V x) const {
    if (approximation == GeluApproximation::tanh) return x * normal_distribution_by_tanh(x);
    return x * normal_distribution(x);
  }
};

struct HardSigmoid {
  double alpha;
  double beta;

  template <class V>
  OPDOCK_FUNCTOR V operator()(V x) const {
    return min(max(V(alpha) * x + V(beta), V(0)), V(1));
  }
};

struct HardSwish {
  template <class V>
  OPDOCK_FUNCTOR V operator()(V x) const {
    return x * HardSigmoid{1.0 / 6, 0.5}(x);
  }
};

struct IsNan {
  template <class V>
  OPDOCK_FUNCTOR auto operator()(V x) const {
    return is_nan(x);
  }
};

struct LogicalNot {
  template <class V>
  OPDOCK_FUNCTOR auto operator()(V x) const {
    return x == V(0);
  }
};
