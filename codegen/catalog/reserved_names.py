"""The names that Keras itself uses on a model, and in a layer's `call`."""

# Keras gives the `call` arguments of these names a meaning.
SPECIAL_CALL_ARGUMENTS = frozenset({"args", "mask"})

# What a `keras.Model` has on any backend, or gets from `compile` and `fit`.
_MODEL_ATTRIBUTES = """
    activity_regularizer add_loss add_metric add_module add_variable add_weight apply
    autocast bfloat16 buffers build build_from_config built call
    call_signature_parameters children compile compile_from_config compiled
    compiled_loss compiled_metrics compute_dtype compute_loss compute_mask
    compute_metrics compute_output_shape compute_output_spec count_params cpu cuda
    distribute_reduction_method distribute_strategy double dtype dtype_policy eval
    evaluate export fit float forward from_config get_build_config get_compile_config
    get_config get_layer get_metrics_result get_quantization_layer_structure
    get_state_tree get_weights half history input input_dtype input_names input_shape
    input_spec inputs jax_state_sync jit_compile layers load_assets load_own_variables
    load_weights lora_enabled loss losses make_predict_function make_test_function
    make_train_function metrics metrics_names metrics_variables modules name
    non_trainable_variables non_trainable_weights optimizer output output_names
    output_shape outputs parameters path predict predict_function predict_on_batch
    predict_step quantization_config quantization_mode quantization_summary quantize
    quantized_build quantized_call rematerialized_call reset_metrics run_eagerly save
    save_assets save_own_variables save_weights seed_generator set_state_tree
    set_weights signatures state_dict stateless_call stateless_compute_loss
    steps_per_execution stop_evaluating stop_predicting stop_training summary
    supports_jit supports_masking symbolic_call test_function test_on_batch test_step to
    to_json torch_params train train_function train_on_batch train_step trainable
    trainable_variables trainable_weights training type unrolled_steps_per_execution
    variable_dtype variable_serialization_spec variables weights
"""
MODEL_ATTRIBUTES = frozenset(_MODEL_ATTRIBUTES.split())
