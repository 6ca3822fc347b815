"""The names that Keras and generated code use, which a spec's own must not hide."""

# Keras gives the `call` arguments of these names a meaning.
SPECIAL_CALL_ARGUMENTS = frozenset({"args", "mask"})

# What a `keras.Model` has on any backend, or gets from `compile` and `fit`.
_MODEL_ATTRIBUTES = """
    T_destination activity_regularizer add_loss add_metric add_module add_variable
    add_weight apply autocast bfloat16 buffers build build_from_config built call
    call_signature_parameters call_super_init children compile compile_from_config
    compiled compiled_loss compiled_metrics compute_dtype compute_loss
    compute_loss_and_updates compute_mask compute_metrics compute_output_shape
    compute_output_spec count_params cpu cuda ddp_model distribute_reduction_method
    distribute_strategy double dtype dtype_policy dump_patches eval evaluate export
    extra_repr fit float forward from_config get_buffer get_build_config
    get_compile_config get_config get_extra_state get_layer get_metrics_result
    get_parameter get_quantization_layer_structure get_state_tree get_submodule
    get_weights half history input input_dtype input_names input_shape input_spec inputs
    ipu jax_state_sync jit_compile layers load_assets load_own_variables load_state_dict
    load_weights lora_enabled loss losses make_predict_function make_test_function
    make_train_function metrics metrics_names metrics_variables modules mtia name
    named_buffers named_children named_modules named_parameters non_trainable_variables
    non_trainable_weights optimizer output output_names output_shape outputs parameters
    path predict predict_function predict_on_batch predict_step quantization_config
    quantization_mode quantization_summary quantize quantized_build quantized_call
    register_backward_hook register_buffer register_forward_hook
    register_forward_pre_hook register_full_backward_hook
    register_full_backward_pre_hook register_load_state_dict_post_hook
    register_load_state_dict_pre_hook register_module register_parameter
    register_state_dict_post_hook register_state_dict_pre_hook rematerialized_call
    requires_grad_ reset_metrics run_eagerly save save_assets save_own_variables
    save_weights seed_generator set_extra_state set_state_tree set_submodule set_weights
    share_memory signatures state_dict state_sync stateless_call stateless_compute_loss
    steps_per_execution stop_evaluating stop_predicting stop_training summary
    supports_jit supports_masking symbolic_call test_function test_on_batch test_step to
    to_empty to_json torch_params train train_function train_on_batch train_step
    trainable trainable_variables trainable_weights training type
    unrolled_steps_per_execution variable_dtype variable_serialization_spec variables
    weights xpu zero_grad
"""
MODEL_ATTRIBUTES = frozenset(_MODEL_ATTRIBUTES.split())

# Generated code imports these, so neither the model nor a type can have their names.
RESERVED_CLASSES = frozenset({
    "Annotated", "Any", "BaseModel", "Callable", "ConfigDict", "Field", "InlineLayer",
    "KerasTensor", "Literal", "Pinned", "TypeAdapter",
})  # fmt: skip
