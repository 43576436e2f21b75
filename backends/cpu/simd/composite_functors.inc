// Functors of this backend's own, for operators whose decompositions take several times as long.
// They are written as Note [Functors] says, with a few more words.

struct BitwiseOr {
  template <class V>
  OPDOCK_FUNCTOR V operator()(V a, V b) const {
    return or_bits(a, b);
  }
};

struct BitwiseXor {
  template <class V>
  OPDOCK_FUNCTOR V operator()(V a, V b) const {
    return xor_bits(a, b);
  }
};

/// As much of a count of places as a shift can take. That is all of it, unless the count is out of
/// range.
template <template <class> class Vector, class T>
OPDOCK_FUNCTOR Vector<T> within_width(Vector<T> places) {
  return places & Vector<T>(8 * sizeof(T) - 1);
}

struct ShiftLeft {
  template <class V>
  OPDOCK_FUNCTOR V operator()(V a, V b) const {
    const V places = within_width(b);
    return select(places == b, shifted_left(a, places), V(0));
  }
};

struct ShiftRight {
  template <class V>
  OPDOCK_FUNCTOR V operator()(V a, V b) const {
    const V places = within_width(b);
    return select(places == b, shifted_right(a, places), select(a < V(0), V(-1), V(0)));
  }
};

struct Acos {
  template <class V>
  OPDOCK_FUNCTOR V operator()(V x) const {
    return acos(x);
  }
};

struct Ceil {
  template <class V>
  OPDOCK_FUNCTOR V operator()(V x) const {
    return ceil(x);
  }
};

struct Round {
  template <class V>
  OPDOCK_FUNCTOR V operator()(V x) const {
    return round(x);
  }
};

struct Expm1 {
  template <class V>
  OPDOCK_FUNCTOR V operator()(V x) const {
    return expm1(x);
  }
};
