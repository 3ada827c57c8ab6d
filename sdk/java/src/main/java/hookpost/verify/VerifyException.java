package hookpost.verify;

/** A request is not to be trusted. The message holds nothing of it, and is safe to log. */
public final class VerifyException extends Exception {
  private static final long serialVersionUID = 1L;

  /** Why a request was refused. */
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

  /** Returns why the request was refused. */
  public Kind kind() {
    return kind;
  }
}
