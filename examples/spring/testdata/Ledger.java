import com.zaxxer.hikari.HikariDataSource;
import java.util.List;
import java.util.concurrent.Phaser;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.core.namedparam.NamedParameterJdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.support.TransactionTemplate;

/**
 * A service that is right only at SERIALIZABLE: it sums a ledger, and then inserts a debit.
 * It makes two purchases of 100 at once, and prints how each ended.
 * The arguments say where the service sets its isolation level.
 */
public class Ledger {
  public static void main(String[] args) throws InterruptedException {
    var settings = List.of(args);
    var pool = new HikariDataSource();
    pool.setJdbcUrl(System.getenv("JDBC_URL"));
    var manager = new DataSourceTransactionManager(pool);
    manager.setValidateExistingTransaction(!settings.contains("unvalidated"));
    var outer = new TransactionTemplate(manager);
    var inner = new TransactionTemplate(manager); // It joins the outer transaction, as @Transactional does.
    if (settings.contains("pool")) pool.setTransactionIsolation("TRANSACTION_SERIALIZABLE");
    if (settings.contains("template")) outer.setIsolationLevel(TransactionDefinition.ISOLATION_SERIALIZABLE);
    if (settings.contains("inner")) inner.setIsolationLevel(TransactionDefinition.ISOLATION_SERIALIZABLE);
    var sql = new JdbcTemplate(pool);
    var once = new Once(outer, new NamedParameterJdbcTemplate(sql));

    var bothHaveRead = new Phaser(2);
    Runnable purchase = () -> {
      try {
        once.run("alice", Thread.currentThread().getName(), new byte[] {1}, () -> inner.execute(status -> {
          long balance = sql.queryForObject("SELECT sum(amount) FROM ledger", Long.class);
          bothHaveRead.arriveAndAwaitAdvance();
          if (balance < 100) throw new Once.Refusal(422, "{}");
          sql.update("INSERT INTO ledger VALUES (-100)");
          return new Once.Answer(201, null, "{}", false);
        }));
        System.out.println("bought");
      } catch (RuntimeException e) {
        System.out.println(e.getMessage());
      }
    };
    var second = new Thread(purchase);
    second.start();
    purchase.run();
    second.join();
  }
}
