import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import hookpost.verify.Scheme;
import hookpost.verify.Verifier;
import hookpost.verify.VerifyException;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;

/** Verifies POST /SCHEME with the secret in the file SCHEME of the working folder. */
final class Receiver {
  private Receiver() {}

  public static void main(String[] args) throws IOException {
    HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
    server.createContext("/", Receiver::receive);
    server.start();
    System.out.println("listening on http://127.0.0.1:" + server.getAddress().getPort());
  }

  private static void receive(HttpExchange exchange) throws IOException {
    Path name = Path.of(exchange.getRequestURI().getPath()).getFileName();
    Scheme scheme = Scheme.valueOf(name.toString().toUpperCase(Locale.ROOT));
    byte[] body = exchange.getRequestBody().readAllBytes();
    try {
      new Verifier(scheme, Files.readString(name)).verify(exchange.getRequestHeaders(), body);
      reply(exchange, 200, "verified");
    } catch (VerifyException error) {
      reply(exchange, 401, error.getMessage());
    }
  }

  private static void reply(HttpExchange exchange, int status, String text) throws IOException {
    byte[] bytes = text.getBytes(UTF_8);
    exchange.sendResponseHeaders(status, bytes.length);
    exchange.getResponseBody().write(bytes);
    exchange.close();
  }
}
