// The NIF of ExArrow.Test.AppSQLite: one connection of a SQLite that is not ExArrow's.

#include <erl_nif.h>
#include <sqlite3.h>
#include <string.h>

static sqlite3 *connection;

static ERL_NIF_TERM outcome(ErlNifEnv *env, int code) {
  if (code == SQLITE_OK) return enif_make_atom(env, "ok");

  const char *text = sqlite3_errmsg(connection);
  ERL_NIF_TERM message;
  memcpy(enif_make_new_binary(env, strlen(text), &message), text, strlen(text));
  return enif_make_tuple2(env, enif_make_atom(env, "error"), message);
}

// Gives NULL unless the term is iodata that ends with a zero byte.
static const char *c_string(ErlNifEnv *env, ERL_NIF_TERM term) {
  ErlNifBinary bytes;
  if (!enif_inspect_iolist_as_binary(env, term, &bytes)) return NULL;
  if (bytes.size == 0 || bytes.data[bytes.size - 1] != 0) return NULL;
  return (const char *)bytes.data;
}

static ERL_NIF_TERM nif_open(ErlNifEnv *env, int argc, const ERL_NIF_TERM argv[]) {
  const char *path = c_string(env, argv[0]);
  if (!path || connection) return enif_make_badarg(env);

  int code = sqlite3_open(path, &connection);
  if (code == SQLITE_OK) code = sqlite3_busy_timeout(connection, 60000);
  return outcome(env, code);
}

static ERL_NIF_TERM nif_execute(ErlNifEnv *env, int argc, const ERL_NIF_TERM argv[]) {
  const char *sql = c_string(env, argv[0]);
  if (!sql || !connection) return enif_make_badarg(env);

  return outcome(env, sqlite3_exec(connection, sql, NULL, NULL, NULL));
}

static ErlNifFunc functions[] = {
    {"nif_open", 1, nif_open, ERL_NIF_DIRTY_JOB_IO_BOUND},
    {"nif_execute", 1, nif_execute, ERL_NIF_DIRTY_JOB_IO_BOUND},
};

ERL_NIF_INIT(Elixir.ExArrow.Test.AppSQLite, functions, NULL, NULL, NULL, NULL)
