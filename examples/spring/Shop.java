import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import com.zaxxer.hikari.HikariDataSource;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.regex.Pattern;
import org.springframework.dao.DataAccessException;
import org.springframework.dao.DuplicateKeyException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.core.namedparam.NamedParameterJdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.transaction.support.TransactionTemplate;

/**
 * A small server that shows how to call Once. It has two routes: POST /orders, with a body such as
 * "quantity=1&checkout=cart-7", and GET /points. It trusts the name in the header X-Member, which a real
 * service must not do. Spring Boot would create the objects that main creates here.
 */
public record Shop(Once once, JdbcTemplate sql) {
  static final int PRICE = 10;
  static final Pattern ORDER = Pattern.compile("quantity=([1-9]\\d{0,5})(?:&checkout=([\\w-]{1,64}))?");

  public static void main(String[] args) throws IOException {
    var pool = new HikariDataSource();
    pool.setJdbcUrl(System.getenv("JDBC_URL"));
    pool.setConnectionTimeout(5000);
    pool.addDataSourceProperty("socketTimeout", "15"); // This must be longer than the statement timeout in Once.
    var sql = new JdbcTemplate(pool);
    var manager = new DataSourceTransactionManager(pool);
    manager.setValidateExistingTransaction(true);
    var transaction = new TransactionTemplate(manager);
    var shop = new Shop(new Once(transaction, new NamedParameterJdbcTemplate(sql)), sql);
    Executors.newSingleThreadScheduledExecutor().scheduleWithFixedDelay(shop::clearOldResponses, 0, 1, TimeUnit.SECONDS);

    int port = Integer.parseInt(System.getenv().getOrDefault("PORT", "8091"));
    var server = HttpServer.create(new InetSocketAddress("127.0.0.1", port), 200);
    server.setExecutor(Executors.newFixedThreadPool(50));
    server.createContext("/", shop::serve);
    server.start();
  }

  /** This is the work. It takes the stock last, so "out of stock" must roll back an order and a debit. */
  Once.Answer place(String member, int quantity, String checkout) {
    Long id;
    try {
      id = sql.queryForObject("INSERT INTO orders (member, checkout, quantity) VALUES (?, ?, ?) RETURNING id",
          Long.class, member, checkout, quantity);
    } catch (DuplicateKeyException e) {
      throw refusal(409, "duplicate_order");
    }
    int total = quantity * PRICE;
    if (sql.update("UPDATE accounts SET balance = balance - ? WHERE member = ? AND balance >= ?", total, member, total) == 0)
      throw refusal(422, "insufficient_points");
    if (sql.update("UPDATE stock SET units = units - ? WHERE units >= ?", quantity, quantity) == 0)
      throw refusal(422, "out_of_stock");
    return new Once.Answer(201, "/orders/" + id, "{\"id\":" + id + "}", false);
  }

  static Once.Refusal refusal(int status, String code) {
    return new Once.Refusal(status, "{\"code\":\"" + code + "\",\"retryable\":false}");
  }

  Once.Answer route(HttpExchange http) throws IOException, NoSuchAlgorithmException {
    String member = http.getRequestHeaders().getFirst("X-Member");
    if (member == null || !member.matches("\\w{1,64}")) return Once.problem(401, "unauthenticated", "");
    String route = http.getRequestMethod() + " " + http.getRequestURI();
    if (route.equals("GET /points")) {
      Long balance = sql.queryForObject("SELECT coalesce(sum(balance), 0) FROM accounts WHERE member = ?", Long.class, member);
      return new Once.Answer(200, null, "{\"balance\":" + balance + "}", false);
    }
    if (!route.equals("POST /orders")) return Once.problem(404, "not_found", "");

    String key = http.getRequestHeaders().getFirst("Idempotency-Key");
    if (key == null) return Once.problem(400, "idempotency_key_missing", "");
    if (!key.matches("[ -~]{1,255}")) return Once.problem(400, "idempotency_key_invalid", "");
    byte[] body = http.getRequestBody().readNBytes(1024); // No valid order is this long.
    var order = ORDER.matcher(new String(body, UTF_8));
    if (!order.matches()) return Once.problem(400, "invalid_request", ",\"detail\":\"Send quantity=1, or quantity=1&checkout=ID.\"");

    var fingerprint = MessageDigest.getInstance("SHA-256");
    fingerprint.update((route + "\n").getBytes(UTF_8));
    return once.run(member, key, fingerprint.digest(body), () -> place(member, Integer.parseInt(order.group(1)), order.group(2)));
  }

  void serve(HttpExchange http) throws IOException {
    Once.Answer response;
    try {
      response = route(http);
    } catch (RuntimeException | NoSuchAlgorithmException e) {
      e.printStackTrace();
      response = Once.problem(503, "unavailable", ""); // The order may have committed. A resend finds out.
    }
    var headers = http.getResponseHeaders();
    headers.set("Content-Type", response.status() < 400 ? "application/json" : "application/problem+json");
    if (response.location() != null) headers.set("Location", response.location());
    if (response.replayed()) headers.set("Idempotent-Replayed", "true");
    if (response.body().contains("\"retryable\":true")) headers.set("Retry-After", "1");
    byte[] body = response.body().getBytes(UTF_8);
    try (http) {
      http.sendResponseHeaders(response.status(), body.length);
      http.getResponseBody().write(body);
    }
  }

  void clearOldResponses() {
    try {
      while (sql.update("""
          UPDATE idempotency_keys SET body = NULL, expires_at = NULL WHERE (caller, key) IN (
            SELECT caller, key FROM idempotency_keys WHERE expires_at < now() LIMIT 1000 FOR UPDATE SKIP LOCKED)""") > 0) {}
    } catch (DataAccessException e) {
      e.printStackTrace(); // If the exception escaped, the scheduler would never call this method again.
    }
  }
}
