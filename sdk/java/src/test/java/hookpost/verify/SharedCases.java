package hookpost.verify;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Clock;
import java.time.Instant;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Runs the test cases that the verifiers of all languages share. */
final class SharedCases {
  private SharedCases() {}

  /** Takes the path of cases.json, and throws if a case fails. */
  public static void main(String[] args) throws IOException {
    List<?> cases = (List<?>) Json.parse(Files.readString(Path.of(args[0])));
    List<String> failures = new ArrayList<>();
    for (Object each : cases) {
      Map<?, ?> fields = (Map<?, ?>) each;
      String got = outcome(fields);
      if (!got.equals(fields.get("expect"))) {
        failures.add(fields.get("name") + ": expected " + fields.get("expect") + ", got " + got);
      }
    }
    if (cases.isEmpty() || !failures.isEmpty()) {
      throw new AssertionError("of " + cases.size() + " cases:\n" + String.join("\n", failures));
    }
    System.out.println(cases.size() + " cases passed");
  }

  private static String outcome(Map<?, ?> fields) {
    Scheme scheme = Scheme.valueOf(((String) fields.get("scheme")).toUpperCase(Locale.ROOT));
    List<String> secrets =
        ((List<?>) fields.get("secrets")).stream().map(String.class::cast).toList();
    Clock clock = Clock.fixed(Instant.ofEpochMilli((Long) fields.get("nowMs")), ZoneOffset.UTC);
    Map<String, List<String>> headers = new HashMap<>();
    ((Map<?, ?>) fields.get("headers"))
        .forEach((name, value) -> headers.put((String) name, List.of((String) value)));
    byte[] body = HexFormat.of().parseHex((String) fields.get("bodyHex"));
    try {
      new Verifier(scheme, secrets, clock).verify(headers, body);
      return "ok";
    } catch (SecretException error) {
      return leaks(error, secrets) ? "a secret in the error" : "invalid_secret";
    } catch (VerifyException error) {
      String kind = error.kind().name().toLowerCase(Locale.ROOT);
      return leaks(error, secrets) ? "a secret in the error" : kind;
    }
  }

  private static boolean leaks(Exception error, List<String> secrets) {
    return secrets.stream()
        .map(secret -> secret.replace("whsec_", "").strip())
        .anyMatch(key -> !key.isEmpty() && error.getMessage().contains(key));
  }
}
