package hookpost.verify;

/** A secret can't be used. The message never holds it. */
public final class SecretException extends IllegalArgumentException {
  private static final long serialVersionUID = 1L;

  SecretException(String message) {
    super(message);
  }
}
