//! Shortens the names of templates. A library's types say little to its user, so what is kept of the arguments is the
//! user's own types: `thrust::transform<saxpy>`.

use super::libraries::{is_in_library_namespace, is_internal_namespace};
use super::syntax::{arguments, bare, scopes};
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

/// A name of the user's that has no more bytes than this is left as it is.
const READABLE_LENGTH: usize = 40;
const ARGUMENT_LIMIT: usize = 3;
/// Arguments that are nested deeper are not looked at, which bounds the time for any name.
const NESTING_LIMIT: usize = 12;

const BUILT_IN_TYPES: [&str; 24] = [
    "void", "bool", "char", "short", "int", "long", "signed", "unsigned", "float", "double", "true", "false",
    "decltype", "dim3", "int2", "int3", "int4", "uint3", "float2", "float3", "float4", "double2", "double3", "double4",
];

/// A name that is not one of C++ is returned as it is.
pub fn shorten(name: &str) -> Cow<'_, str> {
    let is_readable = name.len() <= READABLE_LENGTH && !is_in_library_namespace(name) && !name.contains("{lambda");
    if is_readable || !is_cpp(name) { name.into() } else { shorten_with(name, None).into() }
}

fn is_cpp(name: &str) -> bool {
    let is_cpp_scope = |scope: &str| {
        ["operator", "{lambda", "(anonymous namespace)"].iter().any(|start| scope.starts_with(start))
            || (!bare(scope).is_empty() && bare(scope).chars().all(|c| c.is_alphanumeric() || "_~".contains(c)))
    };
    scopes(name).into_iter().all(is_cpp_scope)
}

/// `extra` is one more argument for the last scope.
fn shorten_with(name: &str, extra: Option<&str>) -> String {
    let scopes = shown_scopes(name);
    let shorten_scope = |(index, scope): (usize, &&str)| {
        let mut kept = telling_arguments(scope, is_in_library_namespace(name));
        if let Some(extra) = extra.filter(|_| index + 1 == scopes.len()) {
            kept.truncate(ARGUMENT_LIMIT - 1);
            kept.push(extra.into());
        }
        with_arguments(scope_name(scope), kept)
    };
    scopes.iter().enumerate().map(shorten_scope).collect::<Vec<_>>().join("::")
}

/// Shortens each name. Where two would become the same, each gets an argument that tells it from the others.
pub fn shorten_distinctly(names: &[&str]) -> Vec<String> {
    let mut short: Vec<String> = names.iter().map(|name| shorten(name).into()).collect();
    for group in groups_of_equal(&short) {
        let types: Vec<_> = group.iter().map(|&index| all_types(names[index])).collect();
        let mut users = BTreeMap::<&str, usize>::new();
        types.iter().flat_map(BTreeSet::from_iter).for_each(|name| *users.entry(name).or_default() += 1);
        for (&index, types) in group.iter().zip(&types) {
            let rare = types.iter().filter(|name| users[name.as_str()] < group.len());
            let Some(rarest) = rare.min_by_key(|name| (users[name.as_str()], is_built_in(name))) else { continue };
            short[index] = shorten_with(names[index], Some(rarest));
        }
    }
    for group in groups_of_equal(&short) {
        group.into_iter().zip(1..).for_each(|(index, number)| short[index] += &format!(" ({number})"));
    }
    short
}

/// The indexes of the names that occur more than once, with one list for each name.
fn groups_of_equal(names: &[String]) -> Vec<Vec<usize>> {
    let mut groups = BTreeMap::<&str, Vec<usize>>::new();
    names.iter().enumerate().for_each(|(index, name)| groups.entry(name).or_default().push(index));
    groups.into_values().filter(|group| group.len() > 1).collect()
}

fn with_arguments(name: String, mut arguments: Vec<String>) -> String {
    if arguments.len() > ARGUMENT_LIMIT {
        arguments.splice(ARGUMENT_LIMIT.., ["…".into()]);
    }
    if arguments.is_empty() { name } else { format!("{name}<{}>", arguments.join(", ")) }
}

/// A library's name loses its internal namespaces, and keeps at most two scopes after the library's own.
fn shown_scopes(name: &str) -> Vec<&str> {
    let mut scopes = scopes(name);
    scopes.retain(|scope| *scope != "(anonymous namespace)");
    if is_in_library_namespace(name) {
        let last = scopes.pop();
        scopes.retain(|scope| !is_internal_namespace(scope));
        // A lambda inside other lambdas is known by the function around them all.
        if last.and_then(lambda_name).is_some() {
            scopes.retain(|scope| !scope.starts_with("operator()") && lambda_name(scope).is_none());
        }
        if scopes.len() > 2 {
            scopes.drain(1..scopes.len() - 1);
        }
        scopes.extend(last);
    }
    scopes
}

fn scope_name(scope: &str) -> String {
    lambda_name(scope).unwrap_or_else(|| bare(scope).into())
}

fn without_arguments(name: &str) -> String {
    shown_scopes(name).into_iter().map(scope_name).collect::<Vec<_>>().join("::")
}

/// `lambda#2` for `{lambda(int)#2}`.
fn lambda_name(scope: &str) -> Option<String> {
    let number = scope.strip_prefix("{lambda")?.rsplit_once('#').and_then(|(_, rest)| rest.split('}').next());
    Some(number.map_or("lambda".into(), |number| format!("lambda#{number}")))
}

/// The user's types in the arguments. The user's own template also keeps its numbers and built-in types.
fn telling_arguments(scope: &str, is_librarys: bool) -> Vec<String> {
    let mut kept = Vec::new();
    for argument in arguments(scope) {
        match is_built_in(argument) {
            true if !is_librarys && !argument.contains(['(', '<']) => kept.push(argument.into()),
            _ => add_own_types(argument, NESTING_LIMIT, &mut kept),
        }
    }
    kept
}

fn add_own_types(argument: &str, levels: usize, kept: &mut Vec<String>) {
    if levels == 0 || is_built_in(argument) || kept.len() > ARGUMENT_LIMIT {
        return;
    }
    let name = match (bare(argument), &arguments(argument)[..]) {
        // On the host, nvcc puts a wrapper in the place of an extended lambda. Its tag names the enclosing function.
        ("__nv_dl_tag", [_, function, number]) => {
            format!("{}::lambda#{number}", without_arguments(function.trim_matches(['&', '(', ')'])))
        }
        ("__nv_dl_wrapper_t" | "__nv_hdl_wrapper_t", arguments) => {
            let tag = arguments.iter().find(|argument| argument.starts_with("__nv_dl_tag"));
            return tag.into_iter().for_each(|tag| add_own_types(tag, levels - 1, kept));
        }
        _ if is_in_library_namespace(argument) || argument.starts_with("__") => {
            let inner = scopes(argument).into_iter().flat_map(arguments);
            return inner.for_each(|inner| add_own_types(inner, levels - 1, kept));
        }
        _ => type_name(argument),
    };
    if !kept.contains(&name) {
        kept.push(name);
    }
}

/// Every type and value in the arguments, the outer ones first. A library's type is named without the library.
fn all_types(name: &str) -> Vec<String> {
    let (mut level, mut types) = (vec![name], Vec::new());
    for _ in 0..NESTING_LIMIT {
        level = level.into_iter().flat_map(scopes).flat_map(arguments).collect();
        types.extend(level.iter().map(|argument| match type_name(argument).split_once("::") {
            Some((_, inside)) if is_in_library_namespace(argument) => inside.into(),
            _ => type_name(argument),
        }));
    }
    types
}

fn type_name(argument: &str) -> String {
    without_arguments(argument).trim_end_matches(['*', '&']).trim_end_matches(" const").into()
}

/// Whether the argument is a value, or a type that the language or CUDA provides.
fn is_built_in(argument: &str) -> bool {
    let word = argument.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
    let is_value = !argument.starts_with(|c: char| c.is_alphabetic() || "_&{".contains(c));
    (is_value && !argument.starts_with("(anonymous")) || BUILT_IN_TYPES.contains(&word)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Spells a name as Thrust 3.0 does. `T` and `C` stand for the namespaces of Thrust and CUB, and `IT` for an iterator.
    fn spelled(name: &str) -> String {
        name.replace("IT", "T::detail::normal_iterator<T::device_ptr<float> >")
            .replace("T::", "thrust::THRUST_300001_SM_900_NS::")
            .replace("C::", "cub::CUB_300001_SM_900::")
    }

    #[test]
    fn a_librarys_template_keeps_only_the_users_types() {
        let cases = [
            ("T::transform<IT, IT, saxpy>", "thrust::transform<saxpy>"),
            ("T::reduce<IT>", "thrust::reduce"),
            (
                "C::detail::transform::transform_kernel<C::detail::policy_hub<true, IT>::policy1000, int, saxpy, float const*>",
                "cub::transform::transform_kernel<saxpy>",
            ),
            ("T::for_each<IT, T::zip_function<sim::push<3> > >", "thrust::for_each<sim::push>"),
            (
                "std::vector<acme::Order, std::allocator<acme::Order> >::push_back",
                "std::vector<acme::Order>::push_back",
            ),
            ("std::condition_variable::wait", "std::condition_variable::wait"),
            (
                "Kokkos::Impl::cuda_parallel_launch_local_memory<Kokkos::Impl::ParallelFor<step(View<double*>)::{lambda(int)#2}, Kokkos::Cuda> >",
                "Kokkos::cuda_parallel_launch_local_memory<step::lambda#2>",
            ),
            (
                "T::for_each<IT, __nv_dl_wrapper_t<__nv_dl_tag<int (*)(int, char**), &main, 1>, Grid*, int> >",
                "thrust::for_each<main::lambda#1>",
            ),
        ];
        cases.iter().for_each(|(name, short)| assert_eq!(shorten(&spelled(name)), *short));
    }

    #[test]
    fn the_users_own_name_keeps_its_scopes_and_values() {
        for name in [
            "tide::flux<3>",
            "solver::mesh::Block<double, 6>::update_halo",
            "a name of no language, with <b>marks</b> in it",
            "main",
            "py::Net.forward",
            "<T as core::fmt::Debug>::fmt",
            "operator<<",
        ] {
            assert_eq!(shorten(name), name);
        }
        assert_eq!(
            shorten(&spelled("sim::gpu::advance<256, double, IT, Cell>")),
            "sim::gpu::advance<256, double, Cell>"
        );
        assert_eq!(shorten("(anonymous namespace)::mix<1, 2, 3, 4, 5, 6>"), "mix<1, 2, 3, …>");
    }

    #[test]
    fn names_that_would_become_the_same_are_told_apart() {
        let names = [
            "C::static_kernel<C::policy, long, T::cuda_cub::__fill::functor<IT, float> >",
            "C::static_kernel<C::policy, unsigned long, T::cuda_cub::__copy::functor<IT, float> >",
            "C::scan<C::policy, float>",
            "C::scan<C::policy, double>",
            "C::pair<int, long>",
            "C::pair<long, int>",
            "at::each<at::cos(at::Tensor&)::{lambda()#2}::operator()() const::{lambda(float)#1}>",
            "at::each<at::sin(at::Tensor&)::{lambda()#2}::operator()() const::{lambda(float)#1}>",
        ]
        .map(spelled);
        let expected = [
            "cub::static_kernel<__fill::functor>",
            "cub::static_kernel<__copy::functor>",
            "cub::scan<float>",
            "cub::scan<double>",
            "cub::pair (1)",
            "cub::pair (2)",
            "at::each<cos::lambda#1>",
            "at::each<sin::lambda#1>",
        ];
        assert_eq!(shorten_distinctly(&names.each_ref().map(String::as_str)), expected);
    }

    #[test]
    fn a_name_that_is_cut_anywhere_can_be_shortened() {
        let name = spelled("T::é<IT, f(a<b>)::{lambda(int)#2}, __nv_dl_tag<void (*)(), &(g), 1> >::operator<<");
        for (end, _) in name.char_indices().skip("thrust::".len()) {
            assert!(shorten_distinctly(&[&name[..end], &name])[0].starts_with("thrust"));
        }
    }
}
