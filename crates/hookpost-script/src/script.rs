//! One script, in a JavaScript runtime that it shares with no other.

use crate::cpu::Deadline;
use crate::protocol::{Change, Ending, Exception, Input};
use rquickjs::context::EvalOptions;
use rquickjs::convert::List;
use rquickjs::promise::MaybePromise;
use rquickjs::{Coerced, Context, Ctx, Error, Function, Persistent, Runtime, Value};

const MEMORY_LIMIT: usize = 64 << 20;
const STACK_LIMIT: usize = 1 << 20;
const MAX_MESSAGE_CHARS: usize = 500;
/// The fewest digits of an integer that a JavaScript number may round.
const LONG_NUMBER_DIGITS: usize = 16;
/// The name by which stack traces refer to the user's code.
const FILE_NAME: &str = "transformation.js";
const PRELUDE: &str = include_str!("prelude.js");

/// The body, whether it is JSON, the content type, the headers and the ignored fields, as the prelude
/// returns them.
type RawChange = List<(Option<String>, bool, Option<String>, Vec<RawHeader>, Vec<String>)>;
type RawHeader = List<(String, Option<String>)>;

/// The fields are dropped in order, and the functions must go before their runtime.
pub struct Script {
    begin: Persistent<Function<'static>>,
    handler: Persistent<Function<'static>>,
    context: Context,
    deadline: Deadline,
}

impl Script {
    /// Compiles the code and runs its top level. The script stops whenever `deadline` has passed.
    pub fn load(code: &str, deadline: &Deadline) -> Result<Self, Ending> {
        let context = new_context(deadline.clone()).map_err(|error| failed(error.to_string()))?;
        let (begin, handler) = context.with(|ctx| {
            let load = || {
                let begin: Function<'_> = ctx.eval(PRELUDE)?;
                let mut options = EvalOptions::default();
                (options.strict, options.filename) = (false, Some(FILE_NAME.into()));
                ctx.eval_with_options::<(), _>(code, options)?;
                // A `const` is not a property of the global object.
                Ok((begin, ctx.eval("typeof handler === 'function' ? handler : undefined")?))
            };
            let (begin, handler): (_, Option<Function<'_>>) =
                load().map_err(|error| describe(&ctx, &error, deadline))?;
            let handler = handler
                .ok_or_else(|| failed("the code must define a function handler(webhook)"))?;
            Ok((Persistent::save(&ctx, begin), Persistent::save(&ctx, handler)))
        })?;
        Ok(Self { begin, handler, context, deadline: deadline.clone() })
    }

    /// Calls the handler with an event.
    pub fn run(&self, input: &Input<'_>, max_output_len: usize) -> Ending {
        self.context.with(|ctx| match self.call(&ctx, input) {
            Ok(None) => Ending::Cancelled,
            Ok(Some(change)) if output_len(&change) > max_output_len => {
                failed(format!("the result is larger than the limit of {max_output_len} bytes"))
            }
            Ok(Some(change)) => Ending::Returned(change),
            Err(error) => describe(&ctx, &error, &self.deadline),
        })
    }

    /// Returns the memory that the script holds between runs. It walks the whole heap.
    pub fn memory_bytes(&self) -> usize {
        self.context.runtime().memory_usage().malloc_size.try_into().unwrap_or(usize::MAX)
    }

    /// Returns whether a promise has left work behind, which must not run for the next event.
    pub fn has_work_left(&self) -> bool {
        self.context.runtime().is_job_pending()
    }

    fn call<'js>(&self, ctx: &Ctx<'js>, input: &Input<'_>) -> Result<Option<Change>, Error> {
        let Input { event_id, event_type, body, headers } = *input;
        let arguments = (event_id, event_type, body, body.is_some_and(has_long_number), headers);
        let List((webhook, finish)): List<(Value<'js>, Function<'js>)> =
            self.begin.clone().restore(ctx)?.call(arguments)?;
        let result: MaybePromise<'js> = self.handler.clone().restore(ctx)?.call((webhook,))?;
        let change: Option<RawChange> = finish.call((result.finish::<Value<'js>>()?,))?;
        Ok(change.map(|List((body, is_json, content_type, headers, ignored))| {
            let headers = headers.into_iter().map(|List(header)| header).collect();
            Change { body, is_json, content_type, headers, ignored }
        }))
    }
}

fn new_context(deadline: Deadline) -> Result<Context, Error> {
    let runtime = Runtime::new()?;
    runtime.set_memory_limit(MEMORY_LIMIT);
    runtime.set_max_stack_size(STACK_LIMIT);
    runtime.set_interrupt_handler(Some(Box::new(move || deadline.has_passed())));
    Context::full(&runtime)
}

/// Keeping numbers exact makes parsing several times slower, so it is done only if it may matter.
/// Digits that are part of an id don't count, and nor does a decimal that a double spells the same.
fn has_long_number(body: &str) -> bool {
    let is_long = |word: &str| {
        let is_inexact = |number: f64| !word.contains('.') || number.to_string() != word;
        word.len() >= LONG_NUMBER_DIGITS && word.parse().is_ok_and(is_inexact)
    };
    // A sign ends a word, so `1e+400` is seen as `1e`.
    let has_exponent = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_digit())
            && word.split_once(['e', 'E']).is_some_and(|(digits, power)| {
                digits.parse::<f64>().is_ok() && power.bytes().all(|it| it.is_ascii_digit())
            })
    };
    body.split(|c: char| !(c.is_ascii_alphanumeric() || c == '.' || c == '"'))
        .any(|word| is_long(word) || has_exponent(word))
}

fn output_len(change: &Change) -> usize {
    let len = |text: &Option<String>| text.as_ref().map_or(0, String::len);
    let headers = change.headers.iter().map(|(name, value)| 2 + name.len() + len(value));
    let ignored = change.ignored.iter().map(|field| 1 + field.len());
    len(&change.body) + len(&change.content_type) + headers.chain(ignored).sum::<usize>()
}

fn failed(message: impl Into<String>) -> Ending {
    Ending::Failed(Exception { message: message.into(), line: None })
}

fn describe(ctx: &Ctx<'_>, error: &Error, deadline: &Deadline) -> Ending {
    let thrown = ctx.catch();
    let stack = thrown.as_object().and_then(|error| error.get::<_, String>("stack").ok());
    let line = stack.and_then(|stack| {
        let position = stack.split_once(FILE_NAME)?.1.strip_prefix(':')?;
        position.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    });
    if deadline.has_passed() {
        return Ending::OutOfTime(line);
    }
    let out_of_memory = || format!("the script needs over {} MiB of memory", MEMORY_LIMIT >> 20);
    let message = match error {
        // With no memory for an error, the engine throws `null`.
        Error::Exception if thrown.is_null() => format!("{}, or threw null", out_of_memory()),
        Error::Exception => match thrown.get::<Coerced<String>>() {
            Ok(text) if text.0 == "InternalError: out of memory" => out_of_memory(),
            Ok(text) if text.0 == "[object Object]" => {
                let json =
                    ctx.json_stringify(thrown).ok().flatten().and_then(|it| it.to_string().ok());
                format!("{:.MAX_MESSAGE_CHARS$}", json.unwrap_or(text.0))
            }
            Ok(text) => format!("{:.MAX_MESSAGE_CHARS$}", text.0),
            Err(_) => "the script threw an exception that can't be shown as text".into(),
        },
        Error::Allocation => out_of_memory(),
        Error::WouldBlock => "handler returned a promise that is never settled".into(),
        other => other.to_string(),
    };
    Ending::Failed(Exception { message, line })
}

#[cfg(test)]
mod tests;
