//! Limits the work of one check.
//!
//! The library has no way to stop a check, but it reads the event through traits. The
//! implementations here charge each read to a budget. Once the budget has run out, every array,
//! object and string appears empty, so the check ends soon, and its result is discarded.

use jsonschema::JsonType;
use jsonschema::json::{Array, Json, Node, NodeIdentity, Object, SerdeJson, cmp};
use serde_json::{Map, Number, Value};
use std::borrow::Cow;
use std::cell::Cell;
use std::collections::HashMap;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::ops::ControlFlow;

const BYTES_PER_STEP: usize = 16;
/// The library asks for a container's identity in order to cache a result, which takes memory.
const STEPS_PER_CACHED_RESULT: usize = 16;
const STEPS_BETWEEN_TIME_CHECKS: usize = 64;

/// Why a check was stopped.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StopReason {
    OutOfSteps,
    TextTooLong,
    TimedOut,
}

/// The steps and the time that one check has left.
pub struct Budget<'a> {
    steps_left: Cell<usize>,
    max_text_len: usize,
    /// `has_timed_out` is called when fewer steps than this are left.
    next_time_check: Cell<usize>,
    has_timed_out: &'a dyn Fn() -> bool,
    stopped: Cell<Option<StopReason>>,
}

impl<'a> Budget<'a> {
    /// Steps take different amounts of time, and matching a pattern takes the most, so
    /// `has_timed_out` can also stop the check.
    pub fn new(steps: usize, max_text_len: usize, has_timed_out: &'a dyn Fn() -> bool) -> Self {
        let (steps_left, next_time_check) = (steps.into(), steps.into());
        Self { steps_left, max_text_len, next_time_check, has_timed_out, stopped: None.into() }
    }

    pub fn stopped(&self) -> Option<StopReason> {
        self.stopped.get()
    }

    pub fn track(&'a self, value: &'a Value) -> Budgeted<'a, Value> {
        Budgeted { inner: value, budget: Some(self) }
    }

    /// Charges `steps`, and returns whether the check may continue.
    fn spend(&self, steps: usize) -> bool {
        if self.stopped().is_some() {
            return false;
        }
        match self.steps_left.get().checked_sub(steps) {
            None => self.stopped.set(Some(StopReason::OutOfSteps)),
            Some(left) => {
                self.steps_left.set(left);
                if left < self.next_time_check.get() {
                    self.next_time_check.set(left.saturating_sub(STEPS_BETWEEN_TIME_CHECKS));
                    self.stopped.set((self.has_timed_out)().then_some(StopReason::TimedOut));
                }
            }
        }
        self.stopped().is_none()
    }
}

/// The marker type that tells the library to read JSON through a [`Budget`].
pub struct BudgetedJson;

/// A value, an array's items or an object's members, whose reads are charged to a budget.
pub struct Budgeted<'a, T: ?Sized> {
    inner: &'a T,
    budget: Option<&'a Budget<'a>>,
}

impl<T: ?Sized> Clone for Budgeted<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Budgeted<'_, T> {}

impl<'a, T: ?Sized> Budgeted<'a, T> {
    fn spend(&self, steps: usize) -> bool {
        self.budget.is_none_or(|budget| budget.spend(steps))
    }

    fn spend_on_text(&self, text: &str) -> bool {
        if let Some(budget) = self.budget.filter(|budget| text.len() > budget.max_text_len) {
            budget.stopped.set(budget.stopped().or(Some(StopReason::TextTooLong)));
        }
        self.spend(1 + text.len() / BYTES_PER_STEP)
    }

    fn part<P: ?Sized>(&self, inner: &'a P) -> Budgeted<'a, P> {
        Budgeted { inner, budget: self.budget }
    }

    /// Charges one step, and returns the value even if the budget has run out.
    fn read(&self) -> &'a T {
        self.spend(1);
        self.inner
    }
}

impl Json for BudgetedJson {
    type Node<'a> = Budgeted<'a, Value>;
    type PreparedKey = String;
    type StringBuffer = ();

    const KEYS_PER_LOOKUP: usize = SerdeJson::KEYS_PER_LOOKUP;
    const SORTED_MEMBERS: bool = SerdeJson::SORTED_MEMBERS;
    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.into()
    }

    fn with_string_node<T>((): &mut (), text: &str, f: impl FnOnce(Budgeted<'_, Value>) -> T) -> T {
        f(Budgeted { inner: &text.into(), budget: None })
    }
}

impl<'a> Node<'a, BudgetedJson> for Budgeted<'a, Value> {
    type Object = Budgeted<'a, Map<String, Value>>;
    type Array = Budgeted<'a, [Value]>;
    type Number = &'a Number;

    fn as_object(&self) -> Option<Self::Object> {
        Value::as_object(self.read()).map(|members| self.part(members))
    }

    fn as_array(&self) -> Option<Self::Array> {
        Value::as_array(self.read()).map(|items| self.part(items.as_slice()))
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        let text = self.read().as_str()?;
        Some(if self.spend_on_text(text) { text } else { "" }.into())
    }

    fn as_number(&self) -> Option<&'a Number> {
        Value::as_number(self.read())
    }

    fn as_boolean(&self) -> Option<bool> {
        self.read().as_bool()
    }

    fn is_null(&self) -> bool {
        Value::is_null(self.read())
    }

    fn json_type(&self) -> JsonType {
        Node::<SerdeJson>::json_type(&self.read())
    }

    fn equals_value(&self, expected: &Value) -> bool {
        self.spend(1) && cmp::equal(self.inner, expected)
    }

    fn to_value(&self) -> Cow<'a, Value> {
        Cow::Borrowed(self.read())
    }

    fn identity(&self) -> Option<NodeIdentity> {
        Node::<SerdeJson>::identity(&self.read())
    }

    fn container_identity(&self) -> Option<NodeIdentity> {
        let identity = Node::<SerdeJson>::container_identity(&self.inner);
        self.spend(if identity.is_some() { STEPS_PER_CACHED_RESULT } else { 1 });
        identity
    }
}

pub struct Members<'a>(Budgeted<'a, Map<String, Value>>, serde_json::map::Iter<'a>);

impl<'a> Iterator for Members<'a> {
    type Item = (&'a str, Budgeted<'a, Value>);

    fn next(&mut self) -> Option<Self::Item> {
        let (name, value) = self.1.next()?;
        self.0.spend_on_text(name).then(|| (name.as_str(), self.0.part(value)))
    }
}

impl<'a> Object<'a, BudgetedJson> for Budgeted<'a, Map<String, Value>> {
    type Node = Budgeted<'a, Value>;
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
        mut f: impl FnMut(Budgeted<'_, Value>) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        self.members()
            .try_for_each(|(name, _)| f(Budgeted { inner: &name.into(), budget: self.budget }))
    }
}

pub struct Items<'a>(Budgeted<'a, [Value]>, std::slice::Iter<'a, Value>);

impl<'a> Iterator for Items<'a> {
    type Item = Budgeted<'a, Value>;

    fn next(&mut self) -> Option<Self::Item> {
        self.1.next().filter(|_| self.0.spend(1)).map(|item| self.0.part(item))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, Some(self.1.len()))
    }
}

impl<'a> Array<'a, BudgetedJson> for Budgeted<'a, [Value]> {
    type Node = Budgeted<'a, Value>;
    type ElementsIter = Items<'a>;

    fn len(&self) -> usize {
        self.inner.len()
    }

    fn elements(&self) -> Items<'a> {
        Items(*self, self.inner.iter())
    }

    /// Replaces the library's implementation, whose hash is the same for `[[],[]]` and `[[[]]]`,
    /// which makes it quadratic.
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

impl Budgeted<'_, Value> {
    /// Returns the same hash for values that are equal in JSON Schema, such as `1` and `1.0`.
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
