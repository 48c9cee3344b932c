/* opsh.core.editor: line editing on the terminal, through libedit. */
#include "bind/module.h"

#include <histedit.h>
#include <locale.h>
#include <stdbool.h>
#include <stdio.h>

enum { COMPLETER = 2 }; /* its place on the stack of `read` */

/* A process has one terminal. */
static EditLine *editor;
static History *entries;
static const char *prompt;
static lua_State *reader;
static bool is_cancelled;

static const char *current_prompt(EditLine *unused)
{
    (void)unused;
    return prompt;
}

static unsigned char cancel(EditLine *unused, int key)
{
    (void)unused, (void)key;
    is_cancelled = true;
    fputs("^C\n", stdout);
    return CC_EOF;
}

static int call_completer(lua_State *L)
{
    const LineInfo *line = el_line(editor);
    lua_pushlstring(L, line->buffer, (size_t)(line->cursor - line->buffer));
    lua_call(L, 1, 2);
    return 2;
}

/* An error must not unwind through libedit, so it only rings the bell. */
static unsigned char complete(EditLine *unused, int key)
{
    (void)unused, (void)key;
    unsigned char action = CC_ERROR;
    lua_pushcfunction(reader, call_completer);
    lua_pushvalue(reader, COMPLETER);
    if (lua_pcall(reader, 1, 2, 0) == LUA_OK) {
        if (lua_type(reader, -2) == LUA_TSTRING && el_insertstr(editor, lua_tostring(reader, -2)) == 0) {
            action = CC_REFRESH;
        } else if (lua_type(reader, -1) == LUA_TSTRING) {
            printf("\n%s\n", lua_tostring(reader, -1));
            action = CC_REDISPLAY;
        }
    }
    lua_settop(reader, COMPLETER);
    return action;
}

static void bind_keys(void)
{
    static const char *const bindings[][2] = {
        {"^I", "opsh-complete"},      {"^C", "opsh-cancel"},
        {"^R", "em-inc-search-prev"}, {"^W", "ed-delete-prev-word"},
        {"\\e[1;5C", "em-next-word"}, {"\\e[1;5D", "ed-prev-word"},
        {"\\e[1~", "ed-move-to-beg"}, {"\\e[3~", "ed-delete-next-char"},
        {"\\e[4~", "ed-move-to-end"},
    };
    el_set(editor, EL_EDITOR, "emacs");
    el_set(editor, EL_ADDFN, "opsh-complete", "Complete a name", complete);
    el_set(editor, EL_ADDFN, "opsh-cancel", "Drop the statement", cancel);
    /* While a line is edited, Ctrl-C is a key like any other. */
    el_set(editor, EL_SETTY, "-d", "-intr", NULL);
    for (size_t i = 0; i < sizeof bindings / sizeof *bindings; i++)
        el_set(editor, EL_BIND, bindings[i][0], bindings[i][1], NULL);
}

static int editor_open(lua_State *L)
{
    int most_entries = (int)luaL_checkinteger(L, 1);
    if (editor) return 0;
    /* In the C locale, libedit drops every character beyond ASCII. */
    uselocale(newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0));
    entries = history_init();
    editor = entries ? el_init("opsh", stdin, stdout, stderr) : NULL;
    if (!editor) return luaL_error(L, "cannot start the line editor");
    HistEvent event;
    history(entries, &event, H_SETSIZE, most_entries);
    el_set(editor, EL_HIST, history, entries);
    el_set(editor, EL_PROMPT, current_prompt);
    el_set(editor, EL_SIGNAL, 1);
    bind_keys();
    el_source(editor, NULL);
    return 0;
}

static int editor_remember(lua_State *L)
{
    HistEvent event;
    luaL_argcheck(L, editor, 1, "the editor is not open");
    history(entries, &event, H_ENTER, luaL_checkstring(L, 1));
    return 0;
}

static int editor_read(lua_State *L)
{
    luaL_argcheck(L, editor && !reader, 1, "the editor is not open, or is in use");
    prompt = luaL_checkstring(L, 1);
    lua_settop(L, COMPLETER);
    reader = L;
    is_cancelled = false;
    int count;
    el_resize(editor);
    const char *line = el_gets(editor, &count);
    reader = NULL;
    lua_pushstring(L, is_cancelled ? NULL : line);
    lua_pushboolean(L, is_cancelled);
    return 2;
}

static int open_editor(lua_State *L)
{
    static const luaL_Reg functions[] = {
        {"open", editor_open},
        {"remember", editor_remember},
        {"read", editor_read},
        {NULL, NULL},
    };
    luaL_newlib(L, functions);
    return 1;
}

CORE_MODULE(editor, open_editor)
