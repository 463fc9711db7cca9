package nifiudf;

import java.math.BigDecimal;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.ResultSetMetaData;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.Statement;
import java.sql.Types;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.OffsetTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;

/** A connection that is on loan from its pool for one transaction. */
final class Jdbc {
    private static final int FETCH_ROWS = 1_000;
    private static final int BLOCK_ROWS = 8_192;
    private static final int BLOCK_BYTES = 4 << 20;
    private static final Set<Integer> ZONED = Set.of(Types.TIMESTAMP_WITH_TIMEZONE, -101, -155); // Oracle, SQL Server
    private static final Set<String> TEXT_IN_SQLITE = Set.of("date", "time", "datetime", "uuid");
    private static final Pattern QUOTED = Pattern.compile("(?s)'[^']*'|\"[^\"]*\"|--[^\n]*|/\\*.*?\\*/");
    private static final Pattern SECOND_STATEMENT = Pattern.compile(";\\s*[^;\\s]");
    private static final Pattern TRIGGER = Pattern.compile("(?i)\\s*create\\s+(temp\\w*\\s+)?trigger");

    final Connection connection;
    volatile Statement running;
    private final boolean isSqlite;

    Jdbc(Connection connection) throws SQLException {
        this.connection = connection;
        try {
            isSqlite = "SQLite".equals(connection.getMetaData().getDatabaseProductName());
            try {
                connection.setAutoCommit(false);
            } catch (SQLFeatureNotSupportedException noTransactions) {
                // Each statement is then final.
            }
        } catch (SQLException | RuntimeException error) {
            connection.close();
            throw error;
        }
    }

    /** Runs the statement once for each row of values, and gives the number of rows changed. */
    long execute(String sql, List<List<Object>> rows) throws SQLException {
        try (PreparedStatement statement = prepare(sql)) {
            if (rows.size() == 1) {
                bind(statement, rows.get(0));
                return statement.execute() ? 0 : Math.max(0, statement.getUpdateCount());
            }
            for (List<Object> row : rows) {
                bind(statement, row);
                statement.addBatch();
            }
            return Arrays.stream(statement.executeBatch()).mapToLong(count -> Math.max(0, count)).sum();
        }
    }

    Cursor query(String sql, List<Object> values) throws SQLException {
        PreparedStatement statement = prepare(sql);
        try {
            bind(statement, values);
            if (!isSqlite) {
                statement.setFetchSize(FETCH_ROWS); // or PostgreSQL's driver reads all rows at once
            }
            return new Cursor(statement, statement.execute() ? statement.getResultSet() : null);
        } catch (SQLException | RuntimeException error) {
            statement.close();
            throw error;
        }
    }

    void commit() throws SQLException {
        if (!connection.getAutoCommit()) {
            connection.commit();
        }
    }

    void rollback() throws SQLException {
        if (!connection.getAutoCommit()) {
            connection.rollback();
        }
    }

    private PreparedStatement prepare(String sql) throws SQLException {
        if (isSqlite && sql.indexOf(';') >= 0 && !TRIGGER.matcher(sql).lookingAt()
                && SECOND_STATEMENT.matcher(QUOTED.matcher(sql).replaceAll(" ")).find()) {
            throw new SQLException("You can only execute one statement at a time"); // the driver drops the rest
        }
        PreparedStatement statement = connection.prepareStatement(sql);
        running = statement;
        return statement;
    }

    private void bind(PreparedStatement statement, List<Object> values) throws SQLException {
        int wanted = isSqlite ? statement.getParameterMetaData().getParameterCount() : values.size();
        if (wanted != values.size()) { // SQLite's driver takes a missing value for null
            throw new SQLException("The statement takes " + wanted + " values, and got " + values.size());
        }
        for (int i = 0; i < values.size(); i++) {
            Object value = values.get(i);
            if (isSqlite && value instanceof Map<?, ?> tagged && TEXT_IN_SQLITE.containsAll(tagged.keySet())) {
                value = tagged.values().iterator().next(); // Python's text, which SQLite's functions read
            }
            value = Values.decode(value, number -> null);
            if (isSqlite && value instanceof BigDecimal decimal) { // the driver binds text, which is above any number
                value = asSqliteNumber(decimal);
            }
            statement.setObject(i + 1, value);
        }
    }

    private static Object asSqliteNumber(BigDecimal decimal) throws SQLException {
        if (decimal.scale() <= 0 && decimal.precision() - decimal.scale() <= 19 && decimal.toBigInteger().bitLength() < 64) {
            return decimal.longValue();
        }
        double number = decimal.doubleValue();
        if (Double.isInfinite(number) || BigDecimal.valueOf(number).compareTo(decimal) != 0) {
            throw new SQLException("SQLite would round a number of more than 15 digits; round it, or pass its str to a text column");
        }
        return number;
    }

    /** A result, which is read in blocks of columns. */
    final class Cursor {
        /** Each column's name, JDBC type, precision and scale; and on SQLite its declared type. */
        final List<List<Object>> columns = new ArrayList<>();
        boolean hasEnded;
        private final Statement statement;
        private final ResultSet results;
        private final Class<?>[] classes;

        private Cursor(Statement statement, ResultSet results) throws SQLException {
            this.statement = statement;
            this.results = results;
            ResultSetMetaData about = results == null ? null : results.getMetaData();
            classes = new Class<?>[about == null ? 0 : about.getColumnCount()];
            for (int i = 1; i <= classes.length; i++) {
                if (isSqlite) { // where only a table's column has a type that holds for every row
                    String table = about.getTableName(i);
                    String declared = table == null || table.isEmpty() ? "" : about.getColumnTypeName(i);
                    columns.add(List.of(about.getColumnLabel(i), Types.OTHER, 0, 0, declared));
                    continue;
                }
                int type = about.getColumnType(i);
                if (ZONED.contains(type) || type == Types.TIMESTAMP && about.getColumnTypeName(i).endsWith("tz")) {
                    type = Types.TIMESTAMP_WITH_TIMEZONE;
                } else if (type == Types.TIME && about.getColumnTypeName(i).endsWith("tz")) {
                    type = Types.TIME_WITH_TIMEZONE;
                }
                // The classes of java.sql would put a value through the JVM's time zone.
                classes[i - 1] = switch (type) {
                    case Types.DATE -> LocalDate.class;
                    case Types.TIME -> LocalTime.class;
                    case Types.TIME_WITH_TIMEZONE -> OffsetTime.class;
                    case Types.TIMESTAMP -> LocalDateTime.class;
                    case Types.TIMESTAMP_WITH_TIMEZONE -> OffsetDateTime.class;
                    default -> null;
                };
                columns.add(List.of(about.getColumnLabel(i), type, about.getPrecision(i), about.getScale(i), ""));
            }
        }

        Jdbc owner() {
            return Jdbc.this;
        }

        List<List<Object>> block() throws SQLException {
            running = statement;
            List<List<Object>> block = new ArrayList<>();
            columns.forEach(column -> block.add(new ArrayList<>()));
            long bytes = 0;
            for (int row = 0; row < BLOCK_ROWS && bytes < BLOCK_BYTES; row++) {
                if (results == null || !results.next()) {
                    close();
                    break;
                }
                for (int i = 0; i < classes.length; i++) {
                    Object value = classes[i] == null ? results.getObject(i + 1) : results.getObject(i + 1, classes[i]);
                    Object encoded = Values.encode(value, Object::toString);
                    Object inner = encoded instanceof Map<?, ?> tagged ? tagged.values().iterator().next() : encoded;
                    bytes += inner instanceof String text ? text.length() : inner instanceof List<?> list ? 8L * list.size() : 8;
                    block.get(i).add(encoded);
                }
            }
            block.replaceAll(Values::column);
            return block;
        }

        void close() throws SQLException {
            hasEnded = true;
            statement.close();
        }
    }
}
