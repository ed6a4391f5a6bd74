import java.util.HexFormat;
import java.util.function.Supplier;
import org.springframework.jdbc.core.namedparam.MapSqlParameterSource;
import org.springframework.jdbc.core.namedparam.NamedParameterJdbcTemplate;
import org.springframework.transaction.support.AbstractPlatformTransactionManager;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;
import org.springframework.util.Assert;

/**
 * Commits a request's key, its writes and its response in one transaction. The steps are those of docs/port.md.
 * The transaction has the template's isolation level, or else the pool's.
 */
public record Once(TransactionTemplate transaction, NamedParameterJdbcTemplate sql) {
  public Once {
    // By default, Spring ignores the isolation level of a @Transactional method that joins an open
    // transaction. Work that needs SERIALIZABLE could then overdraw an account.
    // With validation, Spring throws an exception instead.
    Assert.state(transaction.getTransactionManager() instanceof AbstractPlatformTransactionManager manager
        && manager.isValidateExistingTransaction(), "call setValidateExistingTransaction(true) on the transaction manager");
  }

  /** An HTTP response. The location may be null. */
  public record Answer(int status, String location, String body, boolean replayed) {}

  /** A final "no", such as "sold out". The work throws it, so that its writes roll back. */
  @SuppressWarnings("serial")
  public static class Refusal extends RuntimeException {
    final Answer response;
    public Refusal(int status, String body) { response = new Answer(status, null, body, false); }
  }

  /**
   * Runs the work, unless the key has been used. The work must return a success, or throw.
   * A Refusal is stored. Any other exception reaches the caller, who should respond with 503.
   */
  public Answer run(String caller, String key, byte[] fingerprint, Supplier<Answer> work) {
    Assert.state(!TransactionSynchronizationManager.isActualTransactionActive(), "call Once outside @Transactional");
    Assert.isTrue(!caller.isEmpty() && !key.isEmpty(), "Once needs a caller and a key");
    var row = new MapSqlParameterSource("caller", caller).addValue("key", key)
        .addValue("fingerprint", HexFormat.of().formatHex(fingerprint));
    try {
      return attempt(row, () -> {
        Answer response = work.get();
        Assert.state(response.status() < 400, "throw a Refusal, so that the writes roll back");
        return response;
      });
    } catch (Refusal refusal) {
      // The claim was rolled back with the work. A second transaction claims the key again, and stores the refusal.
      return attempt(row, () -> refusal.response);
    }
  }

  private Answer attempt(MapSqlParameterSource row, Supplier<Answer> work) {
    return transaction.execute(status -> {
      sql.getJdbcOperations().execute("""
          SET LOCAL statement_timeout = '10s';
          SET LOCAL idle_in_transaction_session_timeout = '5s';
          SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'""");
      int claimed = sql.update("""
          INSERT INTO idempotency_keys (caller, key, fingerprint) SELECT :caller, :key, :fingerprint
          WHERE pg_try_advisory_xact_lock(hashtextextended(:key, hashtextextended(:caller, 0)))
          ON CONFLICT DO NOTHING""", row);
      if (claimed == 0) return replay(row);

      Answer response = work.get();
      row.addValue("status", response.status()).addValue("location", response.location()).addValue("body", response.body());
      sql.update("""
          UPDATE idempotency_keys SET status = :status, location = :location, body = :body,
            expires_at = now() + interval '24 hours' WHERE caller = :caller AND key = :key""", row);
      return response;
    });
  }

  private Answer replay(MapSqlParameterSource row) {
    var first = sql.queryForRowSet("SELECT * FROM idempotency_keys WHERE caller = :caller AND key = :key", row);
    if (!first.next() || first.getObject("status") == null) return problem(409, "request_in_progress", "");
    if (!first.getString("fingerprint").equals(row.getValue("fingerprint"))) return problem(422, "idempotency_key_reused", "");
    int status = first.getInt("status");
    String location = first.getString("location");
    if (first.getObject("expires_at") != null) return new Answer(status, location, first.getString("body"), true);
    return problem(422, "idempotency_key_expired",
        ",\"first_status\":" + status + (location == null ? "" : ",\"first_location\":\"" + location + "\""));
  }

  static Answer problem(int status, String code, String moreFields) {
    boolean retryable = code.equals("request_in_progress") || status >= 500;
    return new Answer(status, null, "{\"code\":\"%s\",\"retryable\":%b%s}".formatted(code, retryable, moreFields), false);
  }
}
