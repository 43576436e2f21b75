// The functors of binary.json. See Note [Functors].

struct Add {
  template <class V>
  OPDOCK_FUNCTOR V operator()(V a, V b) const {
    return a + b;
  }
};

struct Sub {
  template <class V>
  OPDOCK_FUNCTOR V operator()(V a, V b) const {
    return a - b;
  }
};

struct Mul {
  template <class V>
  OPDOCK_FUNCTOR V operator()(V a, V b) const {
    return a * b;
  }
};

struct Div {
  template <class V>
  OPDOCK_FUNCTOR V operator()(V a, V b) const {
    return a / b;
  }
};

struct TruncDiv {
  template <class V>
  OPDOCK_FUNCTOR V operator()(V a, V b) const {
    return quotient(a, b);
  }
};

struct Pow {
  template <class V>
  OPDOCK_FUNCTOR V operator()(V a, V b) const {
    return pow(a, b);
  }
};

struct Maximum {
  template <class V>
  OPDOCK_FUNCTOR V operator()(V a, V b) const {
    return max(a, b);
  }
};

struct Minimum {
  template <class V>
  OPDOCK_FUNCTOR V operator()(V a, V b) const {
    return min(a, b);
  }
};
