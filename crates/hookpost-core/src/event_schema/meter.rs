//! Puts a limit on the work of one check.
//!
//! The library has no way to stop a check, but it reads the event through traits. Here they count
//! each look at a value. Once the meter has run out, every array, object and string looks empty, so
//! the check ends soon, and its verdict is thrown away.

use jsonschema::JsonType;
use jsonschema::json::{Array, Json, Node, NodeIdentity, Object, SerdeJson, cmp};
use serde_json::{Map, Number, Value};
use std::borrow::Cow;
use std::cell::Cell;
use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::ops::ControlFlow;

const BYTES_A_STEP: usize = 16;
/// The library asks for a container's identity to remember a verdict, which takes memory.
const STEPS_TO_REMEMBER: usize = 16;
const STEPS_BETWEEN_LOOKS_AT_THE_TIME: usize = 64;

/// Why a check was stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    OutOfSteps,
    TextTooLong,
    Late,
}

pub struct Meter<'a> {
    steps_left: Cell<usize>,
    longest_text: usize,
    /// When fewer steps than this are left, it is time to ask `is_late`.
    next_look: Cell<usize>,
    is_late: &'a dyn Fn() -> bool,
    stopped: Cell<Option<Stop>>,
}

impl<'a> Meter<'a> {
    /// Steps take unequal time, a pattern's most of all, so `is_late` can stop the check as well.
    pub fn new(steps: usize, longest_text: usize, is_late: &'a dyn Fn() -> bool) -> Self {
        let (steps_left, next_look) = (steps.into(), steps.into());
        Self { steps_left, longest_text, next_look, is_late, stopped: None.into() }
    }

    pub fn stopped(&self) -> Option<Stop> {
        self.stopped.get()
    }

    pub fn watch(&'a self, value: &'a Value) -> Watched<'a, Value> {
        Watched { inner: value, meter: Some(self) }
    }

    /// Says whether the check may go on.
    fn spend(&self, steps: usize) -> bool {
        if self.stopped().is_some() {
            return false;
        }
        match self.steps_left.get().checked_sub(steps) {
            None => self.stopped.set(Some(Stop::OutOfSteps)),
            Some(left) => {
                self.steps_left.set(left);
                if left < self.next_look.get() {
                    self.next_look.set(left.saturating_sub(STEPS_BETWEEN_LOOKS_AT_THE_TIME));
                    self.stopped.set((self.is_late)().then_some(Stop::Late));
                }
            }
        }
        self.stopped().is_none()
    }
}

/// The library's name for JSON that is read through a [`Meter`].
pub struct Metered;

/// A value, an array's items, an object's members, or an iterator over one of those.
pub struct Watched<'a, T: ?Sized> {
    inner: &'a T,
    meter: Option<&'a Meter<'a>>,
}

impl<T: ?Sized> Clone for Watched<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Watched<'_, T> {}

impl<'a, T: ?Sized> Watched<'a, T> {
    fn spend(&self, steps: usize) -> bool {
        self.meter.is_none_or(|meter| meter.spend(steps))
    }

    fn spend_on_text(&self, text: &str) -> bool {
        if let Some(meter) = self.meter.filter(|meter| text.len() > meter.longest_text) {
            meter.stopped.set(meter.stopped().or(Some(Stop::TextTooLong)));
        }
        self.spend(1 + text.len() / BYTES_A_STEP)
    }

    fn part<P: ?Sized>(&self, inner: &'a P) -> Watched<'a, P> {
        Watched { inner, meter: self.meter }
    }

    /// Takes one step, whatever is left.
    fn look(&self) -> &'a T {
        self.spend(1);
        self.inner
    }
}

impl Json for Metered {
    type Node<'a> = Watched<'a, Value>;
    type PreparedKey = String;
    type StringBuffer = ();

    const KEYS_PER_LOOKUP: usize = SerdeJson::KEYS_PER_LOOKUP;
    const SORTED_MEMBERS: bool = SerdeJson::SORTED_MEMBERS;
    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.into()
    }

    fn with_string_node<T>((): &mut (), text: &str, f: impl FnOnce(Watched<'_, Value>) -> T) -> T {
        f(Watched { inner: &text.into(), meter: None })
    }
}

impl<'a> Node<'a, Metered> for Watched<'a, Value> {
    type Object = Watched<'a, Map<String, Value>>;
    type Array = Watched<'a, [Value]>;
    type Number = &'a Number;

    fn as_object(&self) -> Option<Self::Object> {
        Value::as_object(self.look()).map(|members| self.part(members))
    }

    fn as_array(&self) -> Option<Self::Array> {
        Value::as_array(self.look()).map(|items| self.part(items.as_slice()))
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        let text = self.look().as_str()?;
        Some(if self.spend_on_text(text) { text } else { "" }.into())
    }

    fn as_number(&self) -> Option<&'a Number> {
        Value::as_number(self.look())
    }

    fn as_boolean(&self) -> Option<bool> {
        self.look().as_bool()
    }

    fn is_null(&self) -> bool {
        Value::is_null(self.look())
    }

    fn json_type(&self) -> JsonType {
        Node::<SerdeJson>::json_type(&self.look())
    }

    fn equals_value(&self, expected: &Value) -> bool {
        self.spend(1) && cmp::equal(self.inner, expected)
    }

    fn to_value(&self) -> Cow<'a, Value> {
        Cow::Borrowed(self.look())
    }

    fn identity(&self) -> Option<NodeIdentity> {
        Node::<SerdeJson>::identity(&self.look())
    }

    fn container_identity(&self) -> Option<NodeIdentity> {
        let identity = Node::<SerdeJson>::container_identity(&self.inner);
        self.spend(if identity.is_some() { STEPS_TO_REMEMBER } else { 1 });
        identity
    }
}

pub struct Members<'a>(Watched<'a, Map<String, Value>>, serde_json::map::Iter<'a>);

impl<'a> Iterator for Members<'a> {
    type Item = (&'a str, Watched<'a, Value>);

    fn next(&mut self) -> Option<Self::Item> {
        let (name, value) = self.1.next()?;
        self.0.spend_on_text(name).then(|| (name.as_str(), self.0.part(value)))
    }
}

impl<'a> Object<'a, Metered> for Watched<'a, Map<String, Value>> {
    type Node = Watched<'a, Value>;
    type MemberName = &'a str;
    type MembersIter = Members<'a>;

    fn len(&self) -> usize {
        self.inner.len()
    }

    fn get(&self, key: &String) -> Option<Self::Node> {
        self.inner.get(key).filter(|_| self.spend(1)).map(|value| self.part(value))
    }

    fn members(&self) -> Members<'a> {
        Members(*self, self.inner.iter())
    }

    fn try_for_each_name_node<B>(
        &self,
        (): &mut (),
        mut f: impl FnMut(Watched<'_, Value>) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        self.members()
            .try_for_each(|(name, _)| f(Watched { inner: &name.into(), meter: self.meter }))
    }
}

pub struct Items<'a>(Watched<'a, [Value]>, std::slice::Iter<'a, Value>);

impl<'a> Iterator for Items<'a> {
    type Item = Watched<'a, Value>;

    fn next(&mut self) -> Option<Self::Item> {
        self.1.next().filter(|_| self.0.spend(1)).map(|item| self.0.part(item))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, Some(self.1.len()))
    }
}

impl<'a> Array<'a, Metered> for Watched<'a, [Value]> {
    type Node = Watched<'a, Value>;
    type ElementsIter = Items<'a>;

    fn len(&self) -> usize {
        self.inner.len()
    }

    fn elements(&self) -> Items<'a> {
        Items(*self, self.inner.iter())
    }

    /// The library's own hash is the same for `[[],[]]` and `[[[]]]`, which makes it quadratic.
    fn is_unique(&self) -> bool {
        let (keys, mut seen) = (RandomState::new(), HashMap::new());
        self.elements().all(|item| {
            let alike: &mut Vec<&Value> = seen.entry(item.hash(&keys)).or_default();
            let is_new = !alike.iter().any(|other| item.equals_value(other));
            alike.push(item.inner);
            is_new && self.spend(1)
        })
    }
}

impl Watched<'_, Value> {
    /// The same for values that are equal in JSON Schema, such as `1` and `1.0`.
    fn hash(&self, keys: &RandomState) -> u64 {
        let mut hasher = keys.build_hasher();
        std::mem::discriminant(self.inner).hash(&mut hasher);
        match self.inner {
            Value::Null => {}
            Value::Bool(flag) => flag.hash(&mut hasher),
            Value::Number(number) => {
                let float = number.as_f64().unwrap_or_default();
                let whole = number.as_i128().unwrap_or(float as i128);
                (whole, (float + 0.0).to_bits()).hash(&mut hasher);
            }
            Value::String(_) => self.as_string().hash(&mut hasher),
            Value::Array(items) => {
                self.part(items.as_slice())
                    .elements()
                    .for_each(|it| hasher.write_u64(it.hash(keys)));
            }
            Value::Object(members) => {
                let members = self.part(members).members();
                let hashes = members.map(|(name, value)| keys.hash_one((name, value.hash(keys))));
                hasher.write_u64(hashes.fold(0, u64::wrapping_add));
            }
        }
        hasher.finish()
    }
}
