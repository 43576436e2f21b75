// The functors of logic.json. See Note [Functors].

struct Equal {
  template <class V>
  OPDOCK_FUNCTOR auto operator()(V a, V b) const {
    return a == b;
  }
};

struct NotEqual {
  template <class V>
  OPDOCK_FUNCTOR auto operator()(V a, V b) const {
    return a != b;
  }
};

struct Less {
  template <class V>
  OPDOCK_FUNCTOR auto operator()(V a, V b) const {
    return a < b;
  }
};

struct LessEqual {
  template <class V>
  OPDOCK_FUNCTOR auto operator()(V a, V b) const {
    return a <= b;
  }
};

struct Greater {
  template <class V>
  OPDOCK_FUNCTOR auto operator()(V a, V b) const {
    return a > b;
  }
};

struct GreaterEqual {
  template <class V>
  OPDOCK_FUNCTOR auto operator()(V a, V b) const {
    return a >= b;
  }
};

struct LogicalAnd {
  template <class V>
  OPDOCK_FUNCTOR auto operator()(V a, V b) const {
    return a != V(0) && b != V(0);
  }
};

struct LogicalOr {
  template <class V>
  OPDOCK_FUNCTOR auto operator()(V a, V b) const {
    return a != V(0) || b != V(0);
  }
};

struct Where {
  template <class V>
  OPDOCK_FUNCTOR V operator()(typename V::Truth condition, V a, V b) const {
    return select(condition, a, b);
  }
};
