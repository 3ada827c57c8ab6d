package hookpost.verify;

import static java.nio.charset.StandardCharsets.US_ASCII;

import hookpost.verify.VerifyException.Kind;
import java.security.GeneralSecurityException;
import java.security.MessageDigest;
import java.time.Clock;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.regex.Pattern;
import javax.crypto.Mac;
import javax.crypto.spec.SecretKeySpec;

/** Checks requests of one scheme. It is immutable, and safe to share between threads. */
public final class Verifier {
  /** How far a signed timestamp may be from the clock, in either direction. */
  public static final Duration TOLERANCE = Duration.ofMinutes(5);

  private static final String ALGORITHM = "HmacSHA256";
  private static final Pattern PRINTABLE = Pattern.compile("[\t -~]*");
  private static final Pattern DIGITS = Pattern.compile("[0-9]{1,18}");

  private final Scheme scheme;
  private final List<SecretKeySpec> keys = new ArrayList<>();
  private final Clock clock;

  /**
   * Creates a verifier that accepts a signature from any of the secrets, so that you can rotate
   * them.
   *
   * @throws SecretException if there is no secret, or one is invalid
   */
  public Verifier(Scheme scheme, String... secrets) {
    this(scheme, Arrays.asList(secrets), Clock.systemUTC());
  }

  /**
   * Creates a verifier that accepts a signature from any of the secrets, and reads the current time
   * from {@code clock}.
   *
   * @throws SecretException if there is no secret, or one is invalid
   */
  public Verifier(Scheme scheme, List<String> secrets, Clock clock) {
    this.scheme = Objects.requireNonNull(scheme, "scheme");
    this.clock = Objects.requireNonNull(clock, "clock");
    if (secrets.isEmpty()) {
      throw new SecretException("give at least one secret");
    }
    for (String secret : secrets) {
      byte[] key = Encodings.key(scheme, Objects.requireNonNullElse(secret, ""));
      if (key.length == 0) {
        throw new SecretException("a secret is null or empty");
      }
      keys.add(new SecretKeySpec(key, ALGORITHM));
    }
  }

  /**
   * Checks that the signature is valid and that any signed timestamp is within {@link #TOLERANCE}.
   * Pass the raw request body, exactly as it arrived.
   *
   * @throws VerifyException if the request fails verification
   */
  public void verify(Map<String, ? extends List<String>> headers, byte[] body)
      throws VerifyException {
    // Mac would silently treat null as an empty body.
    Objects.requireNonNull(body, "body");
    Map<String, String> values = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
    headers.forEach((name, list) -> {
      if (name != null && !list.isEmpty()) {
        values.putIfAbsent(name, list.get(0));
      }
    });

    if (scheme == Scheme.WK) {
      checkSignature("", body, claimed(values, "x-wk-signature"));
    } else if (scheme == Scheme.OPEN) {
      checkTimed(values, body, "X-Open-Signature", "X-Open-Event-Id", "X-Open-Timestamp");
    } else if (values.containsKey("svix-signature") && !values.containsKey("webhook-signature")) {
      checkTimed(values, body, "svix-signature", "svix-id", "svix-timestamp");
    } else {
      checkTimed(values, body, "webhook-signature", "webhook-id", "webhook-timestamp");
    }
  }

  private void checkTimed(
      Map<String, String> values, byte[] body, String signatureName, String idName, String timeName)
      throws VerifyException {
    List<byte[]> claimed = claimed(values, signatureName);
    String eventId = header(values, idName);
    String timestamp = header(values, timeName);
    String separator = scheme == Scheme.OPEN ? "\n" : ".";
    checkSignature(eventId + separator + timestamp + separator, body, claimed);

    if (!DIGITS.matcher(timestamp).matches()) {
      throw malformed(timeName);
    }
    long ticks = Long.parseLong(timestamp);
    Duration signed = scheme == Scheme.OPEN ? Duration.ofMillis(ticks) : Duration.ofSeconds(ticks);
    Duration age = Duration.ofMillis(clock.millis()).minus(signed);
    if (age.compareTo(TOLERANCE) > 0) {
      throw new VerifyException(Kind.TOO_OLD, "the timestamp is over 5 minutes in the past");
    }
    if (age.compareTo(TOLERANCE.negated()) < 0) {
      throw new VerifyException(Kind.TOO_NEW, "the timestamp is over 5 minutes in the future");
    }
  }

  private void checkSignature(String prefix, byte[] body, List<byte[]> claimed)
      throws VerifyException {
    for (SecretKeySpec key : keys) {
      byte[] expected = sign(key, prefix, body);
      if (claimed.stream().anyMatch(signature -> MessageDigest.isEqual(expected, signature))) {
        return;
      }
    }
    throw new VerifyException(
        Kind.MISMATCH,
        "the signature doesn't match: check that the body is raw, "
            + "and that the secret is current and has no stray newline");
  }

  private List<byte[]> claimed(Map<String, String> values, String name) throws VerifyException {
    List<byte[]> signatures = Encodings.signatures(scheme, header(values, name));
    if (signatures.isEmpty()) {
      throw malformed(name);
    }
    return signatures;
  }

  private static byte[] sign(SecretKeySpec key, String prefix, byte[] body) {
    try {
      Mac mac = Mac.getInstance(ALGORITHM);
      mac.init(key);
      mac.update(prefix.getBytes(US_ASCII));
      return mac.doFinal(body);
    } catch (GeneralSecurityException cause) {
      throw new IllegalStateException("this Java platform refuses " + ALGORITHM, cause);
    }
  }

  private static String header(Map<String, String> values, String name) throws VerifyException {
    String value = values.get(name);
    if (value == null) {
      throw new VerifyException(Kind.MISSING_HEADER, "the " + name + " header is missing");
    }
    // Only printable ASCII is accepted, because servers decode other bytes in different ways.
    if (!PRINTABLE.matcher(value).matches()) {
      throw malformed(name);
    }
    return value;
  }

  private static VerifyException malformed(String name) {
    return new VerifyException(Kind.MALFORMED_HEADER, "the " + name + " header is malformed");
  }
}
