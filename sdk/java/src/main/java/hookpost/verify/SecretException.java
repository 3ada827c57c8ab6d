package hookpost.verify;

/** A secret is missing or invalid. The message never contains the secret. */
public final class SecretException extends IllegalArgumentException {
  private static final long serialVersionUID = 1L;

  SecretException(String message) {
    super(message);
  }
}
