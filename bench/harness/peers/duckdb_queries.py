"""The queries for DuckDB. Braces take a request's tables and literals."""

SCAN = "SELECT {columns} FROM {source} WHERE {filter}"

QUERIES = {
    "scan": SCAN,
    "count": "SELECT count(*) FROM {source} WHERE {filter}",
    "write": "COPY (" + SCAN + ") TO {target} "
    "(FORMAT parquet, COMPRESSION snappy, PARTITION_BY ({key}))",
    "group": """
        SELECT {key}, sum(amount) AS total, count(*) AS n FROM {source} GROUP BY ALL""",
    "top": "SELECT * FROM {source} ORDER BY amount DESC LIMIT 10",
    "join_group": """
        SELECT segment, sum(amount) AS total, count(*) AS n
        FROM {source} JOIN {members} USING (user_id) GROUP BY ALL""",
    "sort": "SELECT id, amount FROM {source} ORDER BY amount",
    "grouped_window": """
        SELECT id, country, amount,
            rank() OVER (PARTITION BY country ORDER BY amount) AS place,
            amount - avg(amount) OVER (PARTITION BY country) AS centred
        FROM {source} WHERE {filter}""",
    "tpch_1": """
        SELECT l_returnflag, l_linestatus,
            sum(l_quantity) AS quantity, sum(l_extendedprice) AS price,
            sum(l_extendedprice * (1 - l_discount)) AS discounted,
            sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)) AS charge,
            avg(l_quantity) AS mean_quantity, avg(l_extendedprice) AS mean_price,
            avg(l_discount) AS mean_discount, count(*) AS n
        FROM {lineitem} WHERE l_shipdate <= {day}
        GROUP BY ALL ORDER BY l_returnflag, l_linestatus""",
    "tpch_3": """
        SELECT l_orderkey, o_orderdate, o_shippriority,
            sum(l_extendedprice * (1 - l_discount)) AS revenue
        FROM {customer}, {orders}, {lineitem}
        WHERE c_mktsegment = {segment} AND c_custkey = o_custkey
            AND l_orderkey = o_orderkey AND o_orderdate < {day} AND l_shipdate > {day}
        GROUP BY ALL ORDER BY revenue DESC, o_orderdate LIMIT 10""",
    "tpch_6": """
        SELECT sum(l_extendedprice * l_discount) AS revenue FROM {lineitem}
        WHERE l_shipdate >= {start} AND l_shipdate < {stop}
            AND l_discount BETWEEN {low} AND {high} AND l_quantity < {quantity}""",
    "tpch_12": """
        SELECT l_shipmode,
            count(*) FILTER (o_orderpriority IN ('1-URGENT', '2-HIGH')) AS high,
            count(*) FILTER (o_orderpriority NOT IN ('1-URGENT', '2-HIGH')) AS low
        FROM {orders}, {lineitem}
        WHERE o_orderkey = l_orderkey AND l_shipmode IN {modes}
            AND l_commitdate < l_receiptdate AND l_shipdate < l_commitdate
            AND l_receiptdate >= {start} AND l_receiptdate < {stop}
        GROUP BY ALL ORDER BY l_shipmode""",
    "tpch_14": """
        SELECT 100 * sum(CASE WHEN p_type LIKE 'PROMO%'
                THEN l_extendedprice * (1 - l_discount) ELSE 0 END)
            / sum(l_extendedprice * (1 - l_discount)) AS promo
        FROM {lineitem}, {part}
        WHERE l_partkey = p_partkey AND l_shipdate >= {start} AND l_shipdate < {stop}""",
    "tpch_18": """
        SELECT c_name, o_custkey, o_orderkey, o_orderdate, o_totalprice,
            sum(l_quantity) AS quantity
        FROM {customer}, {orders}, {lineitem}
        WHERE c_custkey = o_custkey AND o_orderkey = l_orderkey AND o_orderkey IN (
            SELECT l_orderkey FROM {lineitem}
            GROUP BY l_orderkey HAVING sum(l_quantity) > {quantity})
        GROUP BY ALL ORDER BY o_totalprice DESC, o_orderdate LIMIT 100""",
    "spill_sort": "SELECT * FROM {source} ORDER BY l_comment",
    "spill_group": """
        SELECT l_orderkey, l_partkey, sum(l_quantity) AS quantity,
            max(l_comment) AS comment, count(*) AS n
        FROM {source} GROUP BY ALL""",
    "spill_join": """
        SELECT a.*, b.l_extendedprice AS price, b.l_comment AS comment
        FROM {source} a JOIN {source} b USING (l_orderkey, l_linenumber)""",
    "spill_window": """
        SELECT *,
            rank() OVER (PARTITION BY l_returnflag ORDER BY l_extendedprice) AS place,
            l_extendedprice - avg(l_extendedprice) OVER (PARTITION BY l_returnflag)
                AS centred
        FROM {source}""",
}
