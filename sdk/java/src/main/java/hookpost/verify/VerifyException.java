package hookpost.verify;

/** A request failed verification. The message has no request data, so it is safe to log. */
public final class VerifyException extends Exception {
  private static final long serialVersionUID = 1L;

  /** Why a request was rejected. */
  public enum Kind {
    MISSING_HEADER,
    MALFORMED_HEADER,
    MISMATCH,
    TOO_OLD,
    TOO_NEW
  }

  private final Kind kind;

  VerifyException(Kind kind, String message) {
    super(message);
    this.kind = kind;
  }

  /** Returns why the request was rejected. */
  public Kind kind() {
    return kind;
  }
}
